//! From a request to its messages: reading the set-up, running its points, and drawing as they end.

#![expect(
    clippy::disallowed_methods,
    reason = "the host's time paces the page, and enters no result"
)]

use std::sync::mpsc;
use std::time::Instant;

use flushlab_experiment::Study;
use flushlab_lab::PlannedRun;
use flushlab_measure::{Control, Run, RunResult};
use flushlab_report::{Picture, Views};

use crate::messages::{Download, Fault, Message};
use crate::setup::{Request, Setup};
use crate::watchdog::{Stop, Watchdog};
use crate::{Explorer, limits};

/// After a draft, this many times the time that it took goes to the runs alone.
const REST_AFTER_DRAFT: u32 = 4;

type Draw<'a> = dyn Fn(&Views) -> Option<Picture> + 'a;

/// One page's work.
pub(crate) struct Exploration<'a> {
    explorer: &'a Explorer,
    control: &'a Control,
    send: &'a dyn Fn(Message),
    watchdog: Watchdog<'a>,
}

/// A set-up with those of its runs that have ended.
pub(crate) struct Sweep {
    pub views: Views,
    download: Download,
    planned: Vec<PlannedRun>,
    /// For each of those.
    results: Vec<Option<RunResult>>,
}

impl<'a> Exploration<'a> {
    pub(crate) fn new(
        explorer: &'a Explorer,
        control: &'a Control,
        send: &'a dyn Fn(Message),
    ) -> Self {
        Self { explorer, control, send, watchdog: Watchdog::start(control, limits::CEILING) }
    }

    /// Says all that there is to say, unless it is cancelled first.
    pub(crate) fn answer(&self, Request { setup, pinned, point, figure }: &Request) {
        let pinned = pinned.clone().filter(|pinned| !self.explorer.are_alike(setup, pinned));
        let both = pinned.map(|pinned| self.explorer.with_one_shrink([setup.clone(), pinned]));
        let (setup, pinned) =
            both.as_ref().map_or((setup, None), |[own, pinned]| (own, Some(pinned)));
        let own = self.sweep(setup, figure.as_deref()).and_then(|sweep| {
            let named =
                sweep.views.point_names().iter().position(|it| Some(&it.id) == point.as_ref());
            let point = named.unwrap_or(sweep.views.usual_point());
            Ok((self.close_up(sweep, point)?, point))
        });
        let (sweep, point) = match own {
            Ok(own) => own,
            Err(stop) => return self.refuse(stop, Some(setup)),
        };
        if let Some(pinned) = pinned {
            let study = self.explorer.study(pinned).map_err(Stop::from);
            match study.and_then(|study| self.run(study, None)) {
                Ok(pinned) => {
                    (self.send)(sweep.overlay(&pinned));
                    (self.send)(sweep.against(point, &pinned));
                }
                Err(stop) => return self.refuse(stop, None),
            }
        }
        (self.send)(Message::End);
    }

    /// Runs a set-up, and tells of its experiment, its progress and its results. Drafts are of `figure`.
    pub(crate) fn sweep(&self, setup: &Setup, figure: Option<&str>) -> Result<Sweep, Stop> {
        let study = self.explorer.study(setup).inspect_err(|_| self.introduce_unchanged(setup))?;
        self.introduce(setup, &study, Some(Download::of(&study)?));
        let sweep = self.run(study, Some(&|views| views.draft(figure)))?;
        let views = &sweep.views;
        let (pictures, refusals) = views.pictures();
        (self.send)(Message::Results {
            pictures,
            tables: views.tables().into_iter().map(Into::into).collect(),
            points: views.point_names(),
            usual_point: views.usual_point(),
            notes: views.notes(),
            warnings: [views.warnings(), refusals].concat(),
        });
        Ok(sweep)
    }

    /// Tells of one point.
    pub(crate) fn close_up(&self, mut sweep: Sweep, point: usize) -> Result<Sweep, Stop> {
        let mut traced = None;
        if let Some(first) = sweep.planned.iter().position(|run| run.point == point) {
            let (simulations, control) = (&self.explorer.simulations, self.control);
            let run = &sweep.planned[first];
            self.watchdog.supervise(
                |ended| drop(ended.send(simulations.traced(run, control))),
                |ended| {
                    traced = traced.take().or(ended.flatten());
                },
            )?;
            // One that came from the store did not tell how busy the resources were.
            let result = traced.as_ref().map(|outcome| outcome.result.clone());
            if sweep.results[first] != result {
                sweep.results[first] = result;
                sweep = sweep.redrawn();
            }
        }
        let findings = traced.as_ref().and_then(|outcome| outcome.findings.as_ref());
        (self.send)(Message::CloseUp { point, close_up: sweep.views.close_up(point, findings) });
        Ok(sweep)
    }

    fn introduce(&self, setup: &Setup, study: &Study, download: Option<Download>) {
        (self.send)(Message::Experiment {
            title: study.experiment.title.clone(),
            question: study.experiment.question.clone(),
            controls: self.explorer.controls(setup, study),
            values: study
                .points
                .shared()
                .map(|it| (it.key.clone(), it.value.to_string()))
                .collect(),
            text: study.experiment.file.text.clone(),
            is_always_quick: study.experiment.flags.quick,
            download,
        });
    }

    /// A reader who opens the address of a refused set-up needs controls, to put it right.
    fn introduce_unchanged(&self, setup: &Setup) {
        let unchanged = setup.unchanged();
        let unedited = || self.explorer.study(&Setup { text: None, ..unchanged.clone() });
        if let Ok(study) = self.explorer.study(&unchanged).or_else(|_| unedited()) {
            self.introduce(setup, &study, None);
        }
    }

    /// `setup` is the one at fault, unless that is the pinned one.
    fn refuse(&self, stop: Stop, setup: Option<&Setup>) {
        if let Stop::Refused(error) = stop {
            let fault = match setup {
                None => Fault::Pinned,
                Some(setup) if self.explorer.study(&setup.unchanged()).is_err() => Fault::File,
                Some(_) => Fault::Changes,
            };
            (self.send)(Message::Refusal {
                message: error.to_string(),
                help: error.help().map(str::to_owned),
                key: setup.and_then(|setup| setup.key_at_fault(&error)).cloned(),
                fault,
            });
        }
    }

    /// Progress is told only if there is a way to `draw` it.
    fn run(&self, study: Study, draw: Option<&Draw<'_>>) -> Result<Sweep, Stop> {
        let simulations = &self.explorer.simulations;
        let download = Download::of(&study)?;
        let plan = self.explorer.plan(study)?;
        let planned = plan.planned_runs(simulations.store.as_ref());
        let saved = planned.iter().map(|run| Some(simulations.saved(run)?.result.clone()));
        let results = Vec::from_iter(saved);
        let left =
            planned.iter().cloned().enumerate().filter(|(index, _)| results[*index].is_none());
        let mut left = Vec::from_iter(left);
        limits::check_estimates(left.iter().map(|(_, run)| run))?;
        // The quickest point comes first, with all its repeats, so that the figure soon has something.
        left.sort_by(|(_, a), (_, b)| a.seconds.total_cmp(&b.seconds).then(a.point.cmp(&b.point)));

        let sweep = Sweep { views: Views::new(plan), download, planned, results };
        let (saved, total) = (sweep.points_done(), sweep.views.study().points.list.len());
        let mut sweep = Some(sweep);
        let (mut told, mut drawn, mut next_draft) = (None, 0, Instant::now());
        let control = self.control;
        let work = |ended: mpsc::Sender<_>| {
            simulations.capacity.map(
                &left,
                |(_, run)| run.memory,
                |(index, run)| {
                    simulations.run(run, control).map(|outcome| ended.send((*index, outcome)).ok());
                },
            );
        };
        self.watchdog.supervise(work, |ended| {
            let mut own = sweep.take().expect("it is put back");
            if let Some((index, outcome)) = ended {
                own.results[index] = Some(outcome.result.clone());
            }
            let (done, now, mut draft) = (own.points_done(), Instant::now(), None);
            if let Some(draw) = draw.filter(|_| drawn < done && done < total && now >= next_draft) {
                own = own.redrawn();
                (draft, drawn) = (draw(&own.views), done);
                next_draft = now + now.elapsed() * (1 + REST_AFTER_DRAFT);
            }
            if draw.is_some() && (told.replace(done) != Some(done) || draft.is_some()) {
                (self.send)(Message::Progress { done, saved, total, draft });
            }
            sweep = Some(own);
        })?;
        Ok(sweep.expect("it is put back").redrawn())
    }
}

impl Sweep {
    pub(crate) fn overlay(&self, pinned: &Self) -> Message {
        let pictures = self.views.overlays(&pinned.views);
        Message::Overlay { pictures, download: pinned.download.clone() }
    }

    pub(crate) fn against(&self, point: usize, pinned: &Self) -> Message {
        Message::Against(self.views.against(point, &pinned.views))
    }

    /// A point counts once all its repeats have ended, so that none moves after it has been drawn.
    fn unfinished(&self) -> Vec<bool> {
        let mut unfinished = vec![false; self.views.study().points.list.len()];
        for (run, result) in self.planned.iter().zip(&self.results) {
            unfinished[run.point] |= result.is_none();
        }
        unfinished
    }

    fn points_done(&self) -> usize {
        self.unfinished().into_iter().filter(|is_unfinished| !is_unfinished).count()
    }

    fn redrawn(self) -> Self {
        let unfinished = self.unfinished();
        let mut runs = vec![Vec::new(); unfinished.len()];
        for (&PlannedRun { point, repeat, seed, .. }, result) in
            self.planned.iter().zip(&self.results)
        {
            let result = result.clone().filter(|_| !unfinished[point]);
            runs[point].extend(result.map(|result| Run { repeat, seed, result }));
        }
        Self { views: self.views.with_runs(runs), ..self }
    }
}
