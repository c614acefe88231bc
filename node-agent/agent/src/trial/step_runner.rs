//! One step's task on its way. Those that run at the same time get a thread each.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;

use crate::tasks::{AnyTask, PreparedTask, TaskContext, TaskOutput};
use crate::wire::{Failure, Step};

#[derive(Default)]
pub struct Outcome {
    pub output: TaskOutput,
    /// The first.
    pub error: Option<Failure>,
}

pub struct StepRunner<'a> {
    context: TaskContext<'a>,
    step: &'a Step,
    task_name: &'static str,
    prepared: Option<Box<dyn PreparedTask>>,
    outcome: Outcome,
}

impl<'a> StepRunner<'a> {
    pub fn prepare(context: TaskContext<'a>, step: &'a Step) -> Self {
        let mut runner =
            Self { context, step, task_name: "", prepared: None, outcome: Outcome::default() };
        runner.attempt(|runner| {
            if let Some(task) = step.task.as_ref().map(AnyTask::deserialize).transpose()? {
                runner.task_name = task.name();
                runner.prepared = Some(task.prepare(&runner.context)?);
            }
            Ok(())
        });
        runner
    }

    /// Its step, if it has failed.
    pub fn failure(&self) -> Option<i32> {
        self.outcome.error.as_ref().map(|_| self.context.step.into())
    }

    pub fn run_all(runners: &mut [Self]) {
        let lasts = |runner: &Self| runner.prepared.iter().any(|a| a.starts_lasting_programs());
        let stays = runners.iter().position(lasts).unwrap_or(0);
        std::thread::scope(|scope| {
            let mut others: Vec<_> = runners.iter_mut().collect();
            let here = (!others.is_empty()).then(|| others.remove(stays));
            for runner in others {
                scope.spawn(|| runner.run());
            }
            here.into_iter().for_each(Self::run);
        });
    }

    pub fn finish(mut self) -> Outcome {
        self.attempt(|Self { prepared, context, outcome, .. }| {
            prepared.take().map_or(Ok(()), |prepared| prepared.finish(context, &mut outcome.output))
        });
        self.outcome
    }

    fn run(&mut self) {
        self.attempt(|Self { prepared, context, step, task_name, .. }| {
            let Some(prepared) = prepared.as_mut() else { return Ok(()) };
            if step.delay_ms > 0 {
                context.wait(
                    None,
                    Some(Instant::now() + Duration::from_millis(step.delay_ms.into())),
                )?;
            }
            context.recorder.log.say(format!("begins {}", task_name.replace('_', " ")));
            prepared.run(context)
        });
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        self.context.deadline = Instant::now() + Duration::from_millis(self.step.timeout_ms.into());
        if let Err(error) = work(self) {
            self.context.recorder.log.say(format!("failed: {error:#}"));
            self.outcome.error.get_or_insert(self.context.recorder.failure_of(&error));
        }
    }
}
