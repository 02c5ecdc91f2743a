//! Which request comes next: ssbench's drawing rules, seeded, with no I/O.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::plan::SizeClass;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Create = 0,
    Read = 1,
    Update = 2,
    Delete = 3,
}

pub struct Object {
    pub class: usize,
    pub container: usize,
    pub number: u32,
    smallest: AtomicU64,
    largest: AtomicU64,
    /// Shared by reads and updates. A delete waits for them, or it would turn them into errors.
    pub in_use: Arc<RwLock<()>>,
}

impl Object {
    /// Swift is eventually consistent, so after an update a read may return any version.
    pub fn possible_sizes(&self) -> RangeInclusive<u64> {
        self.smallest.load(Relaxed)..=self.largest.load(Relaxed)
    }
}

pub struct Job {
    pub operation: Operation,
    pub object: Arc<Object>,
    /// Bytes to send, or at most to receive.
    pub size: u64,
    _claim: Option<OwnedRwLockReadGuard<()>>,
}

pub struct Workload {
    classes: Vec<SizeClass>,
    /// For each class, the stored objects and the time until which each can be relied on.
    stored: Vec<VecDeque<(Arc<Object>, u64)>>,
    containers: usize,
    last_number: u32,
    rng: Rng,
}

impl Workload {
    pub fn new(classes: &[SizeClass], containers: usize, seed: u64) -> Self {
        Self {
            classes: classes.to_vec(),
            stored: classes.iter().map(|_| VecDeque::new()).collect(),
            containers,
            last_number: classes.iter().map(|c| c.initial_files).max().unwrap_or(0),
            rng: Rng::with_seed(seed),
        }
    }

    /// One object from each unfinished class in turn, dealt to the containers in order.
    pub fn preload(&mut self) -> Vec<Job> {
        let mut jobs = Vec::new();
        for number in 1..=self.last_number {
            for class in 0..self.classes.len() {
                if number <= self.classes[class].initial_files {
                    jobs.push(self.create(class, jobs.len() % self.containers, number));
                }
            }
        }
        jobs
    }

    pub fn add(&mut self, object: Arc<Object>, until_ns: u64) {
        self.stored[object.class].push_back((object, until_ns));
    }

    /// `None` is a skipped draw: the operation needs an object and its class has none.
    pub fn draw(&mut self, now_ns: u64) -> Option<Job> {
        use Operation::{Create, Delete, Read, Update};

        self.last_number += 1;
        let weights = self.classes.iter().map(|c| f64::from(c.initial_files));
        let class = pick(&mut self.rng, weights);
        let profile = self.classes[class].crud_profile.into_iter();
        let operation = [Create, Read, Update, Delete][pick(&mut self.rng, profile)];
        if operation == Create {
            let container = self.rng.usize(..self.containers);
            return Some(self.create(class, container, self.last_number));
        }

        let queue = &mut self.stored[class];
        let (object, until_ns) = std::iter::from_fn(|| queue.pop_front()).find(|o| o.1 > now_ns)?;
        let mut claim = None;
        if operation != Delete {
            claim = object.in_use.clone().try_read_owned().ok();
            queue.push_back((object.clone(), until_ns));
        }
        let mut size = *object.possible_sizes().end();
        if operation == Update {
            size = self.size(class);
            object.smallest.fetch_min(size, Relaxed);
            object.largest.fetch_max(size, Relaxed);
        }
        Some(Job {
            operation,
            object,
            size,
            _claim: claim,
        })
    }

    fn size(&mut self, class: usize) -> u64 {
        let class = &self.classes[class];
        self.rng.u64(class.size_min..=class.size_max)
    }

    fn create(&mut self, class: usize, container: usize, number: u32) -> Job {
        let size = self.size(class);
        let object = Arc::new(Object {
            class,
            container,
            number,
            smallest: size.into(),
            largest: size.into(),
            in_use: Arc::default(),
        });
        Job {
            operation: Operation::Create,
            object,
            size,
            _claim: None,
        }
    }
}

fn pick(rng: &mut Rng, weights: impl Iterator<Item = f64> + Clone) -> usize {
    let mut point = rng.f64() * weights.clone().sum::<f64>();
    let mut chosen = 0;
    for (index, weight) in weights.enumerate().filter(|(_, weight)| *weight > 0.0) {
        chosen = index;
        point -= weight;
        if point < 0.0 {
            break;
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class(initial_files: u32, crud_profile: [f64; 4]) -> SizeClass {
        SizeClass {
            name: "c".into(),
            size_min: 10,
            size_max: 20,
            initial_files,
            crud_profile,
        }
    }

    fn preloaded(classes: &[SizeClass], seed: u64) -> Workload {
        let mut workload = Workload::new(classes, 3, seed);
        for job in workload.preload() {
            workload.add(job.object, 100);
        }
        workload
    }

    #[test]
    fn preload_alternates_classes_and_deals_containers() {
        let jobs = Workload::new(&[class(3, [1.0; 4]), class(1, [1.0; 4])], 3, 0).preload();
        let seen: Vec<_> = jobs
            .iter()
            .map(|j| (j.object.class, j.object.number, j.object.container))
            .collect();
        assert_eq!(seen, [(0, 1, 0), (1, 1, 1), (0, 2, 2), (0, 3, 0)]);
    }

    #[test]
    fn the_seed_decides_the_draws() {
        let draws = |seed| {
            let mut workload = preloaded(&[class(500, [1.0; 4])], seed);
            let jobs = (0..200).map(|_| workload.draw(0).unwrap());
            jobs.map(|j| (j.operation, j.object.number, j.size))
                .collect::<Vec<_>>()
        };
        assert_eq!(draws(1), draws(1));
        assert_ne!(draws(1), draws(2));
    }

    #[test]
    fn draws_follow_class_weights_and_profiles() {
        let classes = [
            class(30, [1.0, 2.0, 0.0, 0.0]),
            class(10, [0.0, 0.0, 5.0, 0.0]),
        ];
        let mut workload = preloaded(&classes, 7);
        let mut counts = [0_i32; 4];
        for _ in 0..40_000 {
            counts[workload.draw(0).unwrap().operation as usize] += 1;
        }
        for (count, expected) in counts.into_iter().zip([10_000, 20_000, 10_000, 0]) {
            assert!((count - expected).abs() <= expected / 40, "{counts:?}");
        }
    }

    #[test]
    fn deleted_and_expired_objects_are_not_drawn() {
        let mut deletes = preloaded(&[class(1, [0.0, 0.0, 0.0, 1.0])], 0);
        assert!(deletes.draw(0).is_some());
        assert!(deletes.draw(0).is_none());
        let mut reads = preloaded(&[class(1, [0.0, 1.0, 0.0, 0.0])], 0);
        assert!(reads.draw(99).is_some());
        assert!(reads.draw(100).is_none());
    }

    #[test]
    fn a_read_holds_off_deletion_until_it_ends() {
        let read = preloaded(&[class(1, [0.0, 1.0, 0.0, 0.0])], 0)
            .draw(0)
            .unwrap();
        let object = read.object.clone();
        assert!(object.in_use.try_write().is_err());
        drop(read);
        assert!(object.in_use.try_write().is_ok());
    }
}
