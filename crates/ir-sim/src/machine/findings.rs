//! Collects findings, one for each distinct kind and place.

use rustc_hash::FxHashMap;

use super::{Machine, ThreadState, WorkGroup};
use crate::code::{Cell, Code, Site};
use crate::object::ObjectId;
use crate::{Finding, FindingKind, Witness};

/// A launch stops at this many findings.
const MAX_FINDINGS: usize = 50;
/// A file that line tables name is not quoted if it is larger.
const MAX_SOURCE_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Findings {
    list: Vec<Finding>,
    index: FxHashMap<(FindingKind, ObjectId, [Site; 2]), usize>,
}

/// A work-item's part in a finding.
#[derive(Clone, Copy)]
pub(super) struct Party {
    /// Its number in the launch.
    pub(super) item: u32,
    pub(super) site: Site,
    pub(super) action: &'static str,
}

impl Findings {
    pub(super) fn is_full(&self) -> bool {
        self.list.len() >= MAX_FINDINGS
    }

    /// The findings, with their lines of source.
    pub(super) fn finish(&mut self, code: &Code) -> Vec<Finding> {
        let mut files = FxHashMap::default();
        for finding in &mut self.list {
            for witness in std::iter::once(&mut finding.at).chain(&mut finding.other) {
                let Some(loc) = &witness.loc else { continue };
                let text = files.entry(loc.file.clone()).or_insert_with(|| source(code, &loc.file));
                let line = text.as_ref().and_then(|text| nth_line(text, loc.line));
                witness.source_line = line.map(str::to_owned);
            }
        }
        std::mem::take(&mut self.list)
    }
}

fn source(code: &Code, file: &str) -> Option<String> {
    if let Some((_, text)) = code.sources.iter().find(|(name, _)| name == file) {
        return Some(text.clone());
    }
    std::fs::metadata(file).ok().filter(|it| it.is_file() && it.len() <= MAX_SOURCE_BYTES)?;
    Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
}

/// Counts lines as a C compiler does: each of CR, LF and CRLF ends one.
fn nth_line(text: &str, number: u32) -> Option<&str> {
    let mut lines = text.lines().flat_map(|line| line.split('\r'));
    Some(lines.nth(number.checked_sub(1)? as usize)?.trim_start_matches('\u{feff}').trim())
}

impl Machine<'_> {
    pub(super) fn party(&self, thread: &ThreadState, action: &'static str) -> Party {
        Party { item: thread.view.item, site: self.site(thread), action }
    }

    /// Records a finding about `object`, which is 0 for none.
    #[cold]
    pub(super) fn report(
        &mut self,
        kind: FindingKind,
        object: ObjectId,
        at: Party,
        other: Option<Party>,
        message: impl FnOnce(&Self) -> String,
    ) {
        let mut sites = [at.site, other.unwrap_or(at).site];
        sites.sort_unstable();
        if let Some(&known) = self.findings.index.get(&(kind, object, sites)) {
            self.findings.list[known].count += 1;
            return;
        }
        let name = &self.objects[object as usize].name;
        let finding = Finding {
            kind,
            message: message(self),
            variable: (!name.is_empty()).then(|| name.clone()),
            at: self.witness(at),
            other: other.map(|other| self.witness(other)),
            count: 1,
        };
        self.findings.index.insert((kind, object, sites), self.findings.list.len());
        self.findings.list.push(finding);
    }

    /// Reports that the undefined `value` is used in the way that `kind` stands for. `usage`
    /// completes the sentence, as in "decides a branch".
    #[cold]
    pub(super) fn report_undefined(
        &mut self,
        thread: &ThreadState,
        kind: FindingKind,
        value: Cell,
        usage: impl FnOnce(&Self) -> String,
    ) {
        self.report(kind, value.origin, self.party(thread, "uses it"), None, |this| {
            let source = match value.origin {
                0 => String::new(),
                origin => format!(" from {}", this.objects[origin as usize].describe()),
            };
            format!("an uninitialised value{source} {}", usage(this))
        });
    }

    fn witness(&self, party: Party) -> Witness {
        let holds =
            |group: &WorkGroup| (group.first..group.first + group.len()).contains(&party.item);
        let mut groups = std::iter::once(self.group).chain(WorkGroup::all(self.geometry));
        let group = groups.find(holds).unwrap_or(self.group);
        Witness {
            action: party.action,
            work_item: group.work_item(&self.geometry, party.item - group.first),
            loc: self.code.places[party.site as usize].clone(),
            source_line: None,
        }
    }
}
