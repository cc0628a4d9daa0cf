//! Random programs, whose pointers move between allocations that loops overwrite.

use ad_utils::Options;
use anyhow::ensure;

use crate::toolchain::{Program, check_all, compile_text, is_full};

const BATCH: u64 = 20;
const PRELUDE: &str = "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>
void __enzyme_autodiff(void *, ...); double __enzyme_fwddiff(void *, ...);
int check(void *, void *, void *, double);
static double shared[12], *lasting;
static const double fixed[12] = {.3, -.7, .5, .9, -.2, .4, .8, -.6, .1, .7, -.4, .6};
static double squash(double v) { return v / (1 + v * v); }
static double fold(double *p, int n) { return n ? (p[n] = squash(p[n] + p[n - 1]), p[0] * squash(fold(p, n - 1))) : p[1]; }
";

#[test]
fn forward_reverse_and_finite_differences_agree() {
    let count = if is_full() { 400 } else { 4 * BATCH };
    let first = std::env::var("KERNELSMITH_FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let count = std::env::var("KERNELSMITH_SEEDS").map_or(count, |count| count.parse().unwrap());
    let batches: Vec<_> = (first..first + count).step_by(BATCH as usize).collect();
    check_all(&batches, |&first| {
        let (mut text, mut main) = (PRELUDE.to_owned(), String::new());
        for seed in first..first + BATCH {
            text += &format!(
                "static double f{seed}(double *x, int n) {{\n{}}}
                static void g{seed}(double *x, double *d, int n) {{ __enzyme_autodiff(f{seed}, x, d, n); }}
                static double t{seed}(double *x, double *d, int n) {{ return __enzyme_fwddiff(f{seed}, x, d, n); }}\n",
                Generator { state: seed, depth: 0 }.body()
            );
            main += &format!("if (check(f{seed}, g{seed}, t{seed}, 1e-6)) puts(\"in f{seed}\");\n");
        }
        text += &format!("int main(void) {{\n{main}}}\n");
        // The optimiser takes most of the time, and the differentiator runs it in any case.
        let (level, link_level) = [(0, 0), (0, 0), (2, 0), (0, 0), (0, 0), (3, 2), (0, 0), (1, 0)]
            [(first / BATCH % 8) as usize];
        let program =
            Program::new(compile_text("random.c", &text, level)?, &Options::default(), link_level)?;
        let report = program.run()?;
        let culprits = report.lines().filter_map(|line| line.strip_prefix("in f")?.parse().ok());
        let sources: String =
            culprits.take(1).map(|state| Generator { state, depth: 0 }.body()).collect();
        ensure!(report.is_empty(), "{report:.600}\n{sources}");
        Ok(())
    });
}

/// Writes C over two scalars, three pointers to 12 doubles each, and one that may be constant.
struct Generator {
    state: u64,
    depth: u64,
}

impl Generator {
    fn below(&mut self, limit: u64) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 33) % limit
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len() as u64) as usize]
    }

    fn body(mut self) -> String {
        let other =
            self.pick(&["stack", "shared", "heap + 12", "(lasting = lasting ?: malloc(96))"]);
        let (before, turns, inside) = (self.statement(), 2 + self.below(3), self.block(3));
        format!(
            "double stack[12], *heap = malloc(2 * n * sizeof *heap), s = x[0], t = x[1];
            double *other = {other}, *p = x, *q = heap, *r = other, *held;
            const double *c = fixed;
            memcpy(q, x, n * sizeof *x), memcpy(r, fixed, sizeof fixed);
            {before}
            for (int i0 = 0; i0 < n / 12 * {turns}; i0++) {{\n{inside}}}
            for (int i = 0; i < n; i++) s += p[i] * q[i] + r[i] * t + x[i];
            free(heap);
            return s;\n"
        )
    }

    /// Statements one loop further in.
    fn block(&mut self, count: u64) -> String {
        self.depth += 1;
        let statements = (0..count).map(|_| self.statement() + "\n").collect();
        self.depth -= 1;
        statements
    }

    fn pointer(&mut self) -> &'static str {
        self.pick(&["p", "q", "r"])
    }

    /// No counter goes beyond 5.
    fn index(&mut self) -> String {
        let offset = self.below(6);
        match self.below(4) {
            _ if self.depth == 0 => offset.to_string(),
            0 => offset.to_string(),
            1 => format!("{} - i{}", 6 + offset, self.below(self.depth)),
            _ => format!("i{} + {offset}", self.below(self.depth)),
        }
    }

    fn value(&mut self, size: u64) -> String {
        if size == 0 {
            return match self.below(8) {
                0 | 1 => self.pick(&["s", "t"]).to_owned(),
                2 => format!("c[{}]", self.index()),
                _ => format!("{}[{}]", self.pointer(), self.index()),
            };
        }
        let smaller = self.below(size);
        let (a, b) = (self.value(size - 1), self.value(smaller));
        match self.below(8) {
            0 | 1 => format!("squash({a} * {b} + .3)"),
            2 => format!("({a} - .6 * {b}) / 2"),
            3 => format!("sin({a} + {b})"),
            4 => format!("squash({a}) / (2 + cos({b}))"),
            5 => format!("fmax({a}, .37 * {b} + .11)"),
            6 => format!("({a} > .4321 ? .5 * {b} : exp(squash({a})) / 2)"),
            _ => format!("squash({a}) * squash({b})"),
        }
    }

    fn statement(&mut self) -> String {
        let (to, from, counter) = (self.pointer(), self.pointer(), format!("i{}", self.depth));
        let nested = 1 + self.below(2);
        match self.below(if self.depth < 3 { 16 } else { 11 }) {
            0..=3 => format!("{to}[{}] = {};", self.index(), self.value(2)),
            4 | 5 => format!("{} = {};", self.pick(&["s", "t"]), self.value(2)),
            6 => format!("held = {to}, {to} = {from}, {from} = held;"),
            7 => format!(
                "{to} = {} > .4321 ? {from} : {};",
                self.value(0),
                self.pick(&["x", "heap", "other"])
            ),
            8 => format!("c = {} > .5432 ? {from} : fixed;", self.value(0)),
            9 => format!(
                "memmove({to} + {}, {from} + {}, n / 2 * sizeof *x);",
                self.below(6),
                self.below(6)
            ),
            10 if self.below(2) == 0 => format!("t = fold({to}, n / 4);"),
            10 => format!("memset({to} + {}, 0, 2 * sizeof *x);", self.below(10)),
            11 => format!(
                "if ({} > .3456) {{ {} }} else {{ {} }}",
                self.value(0),
                self.statement(),
                self.statement()
            ),
            12 => format!(
                "for (int {counter} = n / 3; {counter} >= 0; {counter} -= {nested}) {{\n{}}}",
                self.block(nested)
            ),
            13 => {
                let (body, test) = (self.block(nested), self.value(0));
                format!(
                    "for (int {counter} = 0; {counter} < n / 3; {counter}++) {{\n{body}if ({test} < .2345) break; }}"
                )
            }
            _ => format!(
                "for (int {counter} = 0; {counter} < n / 3; {counter}++) {{\n{}}}",
                self.block(nested)
            ),
        }
    }
}
