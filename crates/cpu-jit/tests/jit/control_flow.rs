//! Random nests of `if`, loops and inlined functions must do the same at every width as a plain
//! interpreter does.

use cpu_jit::{Engine, EngineOptions};
use ir_core::shading::{Emitter, Variable, Width};
use ir_core::{OptLevel, Value};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const POINTS: usize = 29;
const MULTIPLIER: i32 = 0x2c1b_3c6d;
const MAX_ROUNDS: i32 = 3;

#[derive(Clone, Debug)]
enum Step {
    /// Stirs the point's state, which so records the whole path.
    Stir(i32),
    If(Test, Vec<Step>, Vec<Step>),
    /// A condition, a body and a step.
    Loop(Test, Vec<Step>, Vec<Step>),
    Function(Vec<Step>),
    Break,
    Continue,
    Return,
}

/// Whether a number has any of these bits.
#[derive(Clone, Copy, Debug)]
enum Test {
    Uniform(i32),
    State(i32),
}

/// Which ways out there are. A statement that needs another does nothing.
#[derive(Clone, Copy, Default)]
struct Exits {
    breaks: bool,
    continues: bool,
    returns: bool,
}

fn programs() -> impl Strategy<Value = Vec<Step>> {
    let test = || prop_oneof![1 => (0..4).prop_map(Test::Uniform), 3 => (1..16).prop_map(|b| Test::State(b << 20))];
    let leave = prop_oneof![Just(Step::Break), Just(Step::Continue), Just(Step::Return)];
    let guarded = (test(), leave.clone()).prop_map(|(test, it)| Step::If(test, vec![it], vec![]));
    let leaf = prop_oneof![4 => (1..1000).prop_map(Step::Stir), 1 => leave, 2 => guarded];
    let step = leaf.prop_recursive(4, 64, 3, move |inner| {
        let block = || prop::collection::vec(inner.clone(), 0..4);
        prop_oneof![
            (test(), block(), block()).prop_map(|(test, a, b)| Step::If(test, a, b)),
            (test(), block(), block()).prop_map(|(test, a, b)| Step::Loop(test, a, b)),
            block().prop_map(Step::Function),
        ]
    });
    prop::collection::vec(step, 1..5).prop_map(|body| {
        vec![Step::Function(vec![Step::Loop(Test::Uniform(1), body, vec![])]), Step::Stir(1)]
    })
}

/// Gives the statement that left the block, if one did.
fn interpret<'a>(
    block: &'a [Step],
    state: &mut i32,
    uniform: i32,
    exits: Exits,
) -> Option<&'a Step> {
    let holds = |test, state: i32| match test {
        Test::Uniform(bits) => uniform & bits != 0,
        Test::State(bits) => state & bits != 0,
    };
    block.iter().find_map(|step| match step {
        Step::Stir(salt) => {
            *state = (*state ^ salt).wrapping_mul(MULTIPLIER);
            None
        }
        Step::If(test, yes, no) => {
            interpret(if holds(*test, *state) { yes } else { no }, state, uniform, exits)
        }
        Step::Loop(test, body, next) => {
            for _ in 0..MAX_ROUNDS {
                if !holds(*test, *state) {
                    break;
                }
                for (part, continues) in [(body, true), (next, false)] {
                    match interpret(
                        part,
                        state,
                        uniform,
                        Exits { breaks: true, continues, ..exits },
                    ) {
                        Some(Step::Break) => return None,
                        left @ Some(Step::Return) => return left,
                        _ => {}
                    }
                }
            }
            None
        }
        Step::Function(body) => {
            interpret(body, state, uniform, Exits { returns: true, ..Exits::default() });
            None
        }
        Step::Break => exits.breaks.then_some(step),
        Step::Continue => exits.continues.then_some(step),
        Step::Return => exits.returns.then_some(step),
    })
}

fn emit<'m>(e: &mut Emitter<'m>, block: &[Step], state: Variable<'m>) {
    let holds = |e: &Emitter<'m>, test| -> Value<'m> {
        match test {
            Test::Uniform(bits) => e.ne(e.and(e.param(1), bits), 0),
            Test::State(bits) => e.ne(e.and(e.get(state), bits), 0),
        }
    };
    for step in block {
        match step {
            Step::Stir(salt) => e.set(state, e.mul(e.xor(e.get(state), *salt), MULTIPLIER)),
            Step::If(test, yes, no) => {
                e.push_if(holds(e, *test));
                emit(e, yes, state);
                if !no.is_empty() {
                    e.begin_else();
                    emit(e, no, state);
                }
                e.pop_if();
            }
            Step::Loop(test, body, next) => {
                let round = e.variable(e.constant(0));
                e.push_loop();
                e.loop_while(e.lt(e.get(round), MAX_ROUNDS));
                e.loop_while(holds(e, *test));
                emit(e, body, state);
                e.begin_step();
                emit(e, next, state);
                e.set(round, e.add(e.get(round), 1));
                e.pop_loop();
            }
            Step::Function(body) => {
                e.push_function();
                emit(e, body, state);
                e.pop_function();
            }
            Step::Break if e.loop_after_block().is_some() => e.break_loop(),
            Step::Continue if e.loop_step_block().is_some() => e.continue_loop(),
            Step::Return if e.inside_function() => e.return_from_function(),
            _ => {}
        }
    }
}

/// `f(states, uniform, count)` runs the program on the first `count` of one vector's states.
fn compile(
    program: &[Step],
    lanes: u32,
    level: OptLevel,
) -> cpu_jit::JitFunction<fn(*mut i32, i32, i32)> {
    let mut options = EngineOptions::default();
    options.opt_level = level;
    let engine = Engine::new().with_options(options);
    let module = engine.new_module("random").unwrap();
    let ty = module.void().function(&[module.ptr(), module.i32(), module.i32()]);
    let mut e = Emitter::new(module.add_function("f", ty), Width::new(lanes));
    e.push_if(e.lt(e.lane_indices(), e.widen(e.param(2))));
    let state = e.variable(e.load_active(e.wide_type(module.i32()), e.param(0)));
    emit(&mut e, program, state);
    e.store_active(e.param(0), e.get(state));
    e.pop_if();
    e.finish().unwrap();
    engine.compile(module).unwrap().function("f").unwrap()
}

proptest! {
    #![proptest_config(Config {
        cases: if std::env::var_os("KERNELSMITH_FULL_TESTS").is_some() { 250 } else { 30 },
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_width_agrees_with_an_interpreter(program in programs()) {
        for (lanes, level) in [(1, OptLevel::O0), (4, OptLevel::O0), (16, OptLevel::O1)] {
            let f = compile(&program, lanes, level);
            for uniform in [1, 3] {
                let mut states: [i32; POINTS] = std::array::from_fn(|i| (i as i32).wrapping_mul(MULTIPLIER));
                let mut expected = states;
                for state in &mut expected {
                    interpret(&program, state, uniform, Exits::default());
                }
                for part in states.chunks_mut(lanes as usize) {
                    // SAFETY: the function touches only the part's states.
                    unsafe { f.call(part.as_mut_ptr(), uniform, part.len() as i32) };
                }
                prop_assert_eq!(states, expected, "{} lanes", lanes);
            }
        }
    }
}
