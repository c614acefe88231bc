//! One step's task on its way. Those that run at the same time get a thread each.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::tasks::{Activity, Findings, Scene};
use crate::wire::Step;

#[derive(Default)]
pub struct Outcome {
    pub findings: Findings,
    /// The first.
    pub error: Option<String>,
}

pub struct Strand<'a> {
    scene: Scene<'a>,
    step: &'a Step,
    activity: Option<Box<dyn Activity>>,
    outcome: Outcome,
}

impl<'a> Strand<'a> {
    pub fn prepare(scene: Scene<'a>, step: &'a Step) -> Self {
        let mut strand = Self { scene, step, activity: None, outcome: Outcome::default() };
        strand.attempt(|strand| {
            strand.activity = step.task.as_ref().map(|t| t.prepare(&strand.scene)).transpose()?;
            Ok(())
        });
        strand
    }

    /// Its step, if it has failed.
    pub fn failure(&self) -> Option<i32> {
        self.outcome.error.as_ref().map(|_| self.scene.step.into())
    }

    pub fn run_all(strands: &mut [Self]) {
        let lasts = |strand: &Self| strand.activity.iter().any(|a| a.starts_lasting_programs());
        let stays = strands.iter().position(lasts).unwrap_or(0);
        std::thread::scope(|scope| {
            let mut others: Vec<_> = strands.iter_mut().collect();
            let here = (!others.is_empty()).then(|| others.remove(stays));
            for strand in others {
                scope.spawn(|| strand.run());
            }
            here.into_iter().for_each(Self::run);
        });
    }

    pub fn finish(mut self) -> Outcome {
        self.attempt(|Self { activity, scene, outcome, .. }| {
            activity.take().map_or(Ok(()), |activity| activity.finish(scene, &mut outcome.findings))
        });
        self.outcome
    }

    fn run(&mut self) {
        self.attempt(|Self { activity, scene, step, .. }| {
            let Some((activity, task)) = activity.as_mut().zip(step.task.as_ref()) else {
                return Ok(());
            };
            if step.delay_ms > 0 {
                scene.wait(
                    None,
                    Some(Instant::now() + Duration::from_millis(step.delay_ms.into())),
                )?;
            }
            scene.recorder.log.say(format!("begins {}", task.name().replace('_', " ")));
            activity.run(scene)
        });
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        self.scene.deadline = Instant::now() + Duration::from_millis(self.step.timeout_ms.into());
        if let Err(error) = work(self) {
            self.scene.recorder.log.say(format!("failed: {error:#}"));
            self.outcome.error.get_or_insert_with(|| format!("{error:#}"));
        }
    }
}
