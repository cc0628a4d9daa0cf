//! The second act: finds the scene's colours and lights from its picture, by gradient descent.

use std::io::{IsTerminal, Write};
use std::time::Instant;

use anyhow::{Result, ensure};
use kernelsmith::{Device, Program, ad, args};

use crate::Look;

/// The picture that is compared has this size.
const SIZE: [usize; 2] = [160, 90];
const STEPS: i32 = 150;
/// A grey scene under a white light.
pub(crate) const START: Look = [[1.0; 4], [0.3; 4], [0.3; 4], [0.3; 4], [0.3; 4], [0.3; 4]];

/// The look that renders like the scene, found from the picture alone.
pub(crate) fn recover(device: &Device, program: &Program) -> Result<Look> {
    let expose = device.compile(&program.kernel("expose")?)?;
    let mut target = vec![[0.0_f32; 4]; SIZE[0] * SIZE[1]];
    expose.launch(SIZE, args![&mut target])?.wait()?;

    let gradient = ad::kernel::reverse(&program.kernel("mismatch")?, &["look", "losses"])?;
    let gradient = device.compile(&gradient)?;
    let (mut look, mut adam, mut losses) = (START, Adam::default(), vec![0.0_f32; target.len()]);
    let (start, mut history) = (Instant::now(), Vec::new());
    for step in 1..=STEPS {
        let (mut slopes, mut seeds) = (Look::default(), vec![1.0_f32; target.len()]);
        gradient
            .launch(SIZE, args![&look, &mut slopes, &target, &mut losses, &mut seeds])?
            .wait()?;
        adam.descend(&mut look, &slopes, step);
        let loss = losses.iter().sum::<f32>() / losses.len() as f32;
        history.push(loss);
        show_progress(step, loss)?;
    }
    let (first, last) = (history[0], history[history.len() - 1]);
    println!(
        "{STEPS} steps in {:.1?}; the mean squared error fell from {first:.1e} to {last:.1e}",
        start.elapsed()
    );
    ensure!(last < first / 100.0, "gradient descent did not find the picture");
    Ok(look)
}

/// Kingma and Ba's optimiser, which takes steps of a like size along each number.
#[derive(Default)]
struct Adam {
    mean: Look,
    mean_square: Look,
}

impl Adam {
    fn descend(&mut self, look: &mut Look, slopes: &Look, step: i32) {
        const DECAY: [f32; 2] = [0.8, 0.9];
        let rate = 0.08 * (1.02 - step as f32 / STEPS as f32);
        let moments =
            self.mean.as_flattened_mut().iter_mut().zip(self.mean_square.as_flattened_mut());
        let numbers = look.as_flattened_mut().iter_mut().zip(slopes.as_flattened());
        for ((number, slope), (mean, square)) in numbers.zip(moments) {
            *mean = DECAY[0] * *mean + (1.0 - DECAY[0]) * slope;
            *square = DECAY[1] * *square + (1.0 - DECAY[1]) * slope * slope;
            let [mean, square] =
                [*mean / (1.0 - DECAY[0].powi(step)), *square / (1.0 - DECAY[1].powi(step))];
            // Steps in the logarithm keep each number positive, and suit bright and dark alike.
            *number *= (-2.0 * rate * mean / (square.sqrt() + 1e-12)).exp();
        }
    }
}

fn show_progress(step: i32, loss: f32) -> Result<()> {
    const WIDTH: usize = 40;
    let mut out = std::io::stdout();
    if out.is_terminal() {
        let bar = "#".repeat(WIDTH * step as usize / STEPS as usize);
        write!(
            out,
            "\r[{bar:WIDTH$}] step {step:3}, error {loss:.1e}{}",
            if step == STEPS { "\n" } else { " " }
        )?;
    }
    Ok(out.flush()?)
}
