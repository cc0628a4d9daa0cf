//! Gathers what the options and the module's own registrations say about functions and globals.

use ir_core::analysis::Address;
use ir_core::{Function, Global, Module, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::rules::Formula;
use crate::{Error, Options, Result, Rule};

/// The user's facts, by name, so that they outlive LLVM's passes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registry {
    pub(crate) inactive: FxHashSet<String>,
    pub(crate) forward: FxHashMap<String, String>,
    pub(crate) reverse: FxHashMap<String, (String, String)>,
    pub(crate) like: FxHashMap<String, String>,
    /// The position of each allocator's size.
    pub(crate) allocators: FxHashMap<String, usize>,
    /// The position of the block that each deallocator frees.
    pub(crate) deallocators: FxHashMap<String, usize>,
    shadows: FxHashMap<String, String>,
}

impl Registry {
    pub(crate) fn new(module: &Module, options: &Options) -> Result<Self> {
        let mut this = Self::default();
        for name in &options.inactive {
            if module.function(name).is_none() && module.global(name).is_none() {
                return Err(Error::BadRequest(format!("there is no function or global `{name}`")));
            }
            this.inactive.insert(name.clone());
        }
        let mut rules = Vec::new();
        for global in module.globals() {
            this.read_global(global, &mut rules)?;
        }
        for function in module.functions() {
            let named = |kind| Some(function.metadata(kind)?.first()?.as_constant()?.name());
            let own = || function.name();
            rules.extend(
                named("enzyme_derivative")
                    .map(|forward| Rule::Forward { function: own(), forward }),
            );
            if let (Some(augmented), Some(reverse)) =
                (named("enzyme_augment"), named("enzyme_gradient"))
            {
                rules.push(Rule::Reverse { function: own(), augmented, reverse });
            }
            if named("enzyme_splitderivative").is_some() {
                return Err(split_rule(&own()));
            }
            let attributes = function.attributes();
            if attributes.has("enzyme_inactive") {
                this.inactive.insert(function.name());
            }
            let like = attributes.string("enzyme_math").filter(|name| !crate::library::has(name));
            rules.extend(like.map(|like| Rule::Like { function: function.name(), like }));
        }
        rules.iter().chain(&options.rules).try_for_each(|rule| this.add(module, rule.clone()))?;
        Ok(this)
    }

    /// The variable that the user named as the shadow of `global`.
    pub(crate) fn shadow_of<'m>(&self, global: Global<'m>) -> Option<Global<'m>> {
        global.module().global(self.shadows.get(&global.name())?)
    }

    fn read_global(&mut self, global: Global<'_>, rules: &mut Vec<Rule>) -> Result<()> {
        let name = global.name();
        let shadow =
            global.metadata("enzyme_shadow").and_then(|items| items.first()?.as_constant());
        rules.extend(
            shadow.map(|shadow| Rule::Shadow { global: name.clone(), shadow: shadow.name() }),
        );
        let Some(value) = global.initializer() else { return Ok(()) };
        if name == "llvm.global.annotations" {
            members(value).into_iter().for_each(|entry| self.read_annotation(entry, rules));
        }
        if !name.contains("__enzyme_") {
            return Ok(());
        }
        let items = members(value);
        let malformed = || Error::BadRequest(format!("the registration `{name}` is malformed"));
        let item = |index: usize| items.get(index).copied().ok_or_else(malformed);
        let symbol = |index| Ok::<_, Error>(Address::of(item(index)?).base.name());
        let string = |index| text(item(index)?).ok_or_else(malformed);
        if name.contains("__enzyme_inactivefn") || name.contains("__enzyme_inactive_global") {
            self.inactive.extend(items.iter().map(|&item| Address::of(item).base.name()));
        } else if name.contains("__enzyme_register_derivative") {
            rules.push(Rule::Forward { function: symbol(0)?, forward: symbol(1)? });
        } else if name.contains("__enzyme_register_gradient") {
            let (function, augmented, reverse) = (symbol(0)?, symbol(1)?, symbol(2)?);
            rules.push(Rule::Reverse { function, augmented, reverse });
        } else if name.contains("__enzyme_register_splitderivative") {
            return Err(split_rule(&symbol(0)?));
        } else if name.contains("__enzyme_function_like") {
            rules.push(Rule::Like { function: symbol(0)?, like: string(1)? });
        } else if name.contains("__enzyme_register_shadow") {
            rules.push(Rule::Shadow { global: symbol(0)?, shadow: symbol(1)? });
        } else if name.contains("__enzyme_allocation_like") {
            let size = item(1)?;
            let size = size.operands().first().unwrap_or(&size).const_u64().unwrap_or(0) as usize;
            let block = string(2)?.split(',').position(|index| index.trim() == "-1");
            let block = block.ok_or_else(malformed)?;
            rules.push(Rule::Allocator { allocate: symbol(0)?, size, free: symbol(3)?, block });
        }
        Ok(())
    }

    fn read_annotation(&mut self, entry: Value<'_>, rules: &mut Vec<Rule>) {
        let [subject, note, ..] = members(entry)[..] else { return };
        let (subject, note) = (Address::of(subject).base.name(), text(note).unwrap_or_default());
        if note == "enzyme_inactive" {
            self.inactive.insert(subject);
        } else if let Some(like) = note.strip_prefix("enzyme_function_like=") {
            rules.push(Rule::Like { function: subject, like: like.to_owned() });
        }
    }

    fn add(&mut self, module: &Module, rule: Rule) -> Result<()> {
        let bad = |message: String| Err(Error::BadRequest(message));
        let find = |name: &str| {
            let missing =
                || Error::BadRequest(format!("a rule names the missing function `{name}`"));
            module.function(name).ok_or_else(missing)
        };
        let param = |f: Function<'_>, index: usize, pointer: bool| {
            let ty = f.params().get(index).map(|param| param.ty());
            ty.is_some_and(|ty| if pointer { ty.is_pointer() } else { ty.is_int() })
        };
        match rule {
            Rule::Forward { function, forward } => {
                find(&function).and(find(&forward))?;
                self.forward.insert(function, forward);
            }
            Rule::Reverse { function, augmented, reverse } => {
                find(&function).and(find(&augmented)).and(find(&reverse))?;
                self.reverse.insert(function, (augmented, reverse));
            }
            Rule::Like { function, like } => {
                let types: Vec<_> = find(&function)?.params().iter().map(|p| p.ty()).collect();
                let result = find(&function)?.result_type();
                if !Formula::named(&like).is_some_and(|formula| formula.fits(&types, result)) {
                    return bad(format!("`{function}` cannot be like the math function `{like}`"));
                }
                self.like.insert(function, like);
            }
            Rule::Allocator { allocate, size, free, block } => {
                let allocator = find(&allocate)?;
                let fits = allocator.result_type().is_pointer() && param(allocator, size, false);
                if !fits || !param(find(&free)?, block, true) {
                    return bad(format!("`{allocate}` and `{free}` do not fit their registration"));
                }
                self.allocators.insert(allocate, size);
                self.deallocators.insert(free, block);
            }
            Rule::Shadow { global, shadow } => {
                let size = |name: &str| module.global(name).map(|g| g.value_type().size());
                if size(&global).is_none() || size(&global) != size(&shadow) {
                    return bad(format!("`{global}` and `{shadow}` are not globals of one size"));
                }
                self.shadows.insert(global, shadow);
            }
        }
        Ok(())
    }
}

fn split_rule(function: &str) -> Error {
    Error::BadRequest(format!(
        "`{function}` has a rule for split forward mode, which uses the plain forward rule instead; \
         register that with `__enzyme_register_derivative`"
    ))
}

fn members(constant: Value<'_>) -> Vec<Value<'_>> {
    if !constant.ty().is_aggregate() {
        return vec![constant];
    }
    (0..constant.ty().member_count().min(1 << 16))
        .filter_map(|i| constant.const_member(i))
        .collect()
}

/// The C string that a constant points to.
fn text(pointer: Value<'_>) -> Option<String> {
    let bytes = Address::of(pointer).base.as_global()?.initializer()?.const_bytes()?;
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
}
