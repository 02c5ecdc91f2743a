//! Which request comes next: ssbench's drawing rules, seeded, with no I/O.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::f64::consts::LN_2;
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use tokio::sync::oneshot;

use crate::plan::{Popularity, SizeClass};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Create = 0,
    Read = 1,
    Update = 2,
    Delete = 3,
}
use Operation::{Create, Delete, Read, Update};
pub const OPERATIONS: [Operation; 4] = [Create, Read, Update, Delete];

/// Small, since a long run holds one for every object that it has stored. Sizes and contents are
/// functions of these numbers.
#[derive(Clone, Copy, Default)]
pub struct Object {
    pub class: u16,
    pub container: u32,
    /// From 1. A draw that found no object has 0.
    pub number: u32,
    /// How many updates have been drawn.
    pub version: u32,
    /// Until which second it can be relied on not to expire.
    pub until_s: u32,
}

pub struct Job {
    pub operation: Operation,
    pub object: Object,
    /// Bytes to send, or most likely to receive.
    pub size: u64,
    /// A delete waits for the object's reads and updates, or it would turn them into errors.
    pub after: Option<oneshot::Receiver<()>>,
}

#[derive(Default)]
struct InUse {
    jobs: u32,
    version: u32,
    /// Dropping this lets the delete go ahead.
    delete: Option<oneshot::Sender<()>>,
}

pub struct Workload {
    classes: Vec<SizeClass>,
    stored: Vec<VecDeque<Object>>,
    /// Objects whose create or delete failed, and which may or may not be there.
    doubtful: Vec<Object>,
    in_use: HashMap<(u16, u32), InUse>,
    containers: u32,
    last_preloaded: u32,
    last_number: u32,
    popularity: Popularity,
    seed: u64,
    rng: Rng,
}

pub fn mix(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

impl Workload {
    /// Preloaded objects come from each unfinished class in turn, and go to the containers in order.
    pub fn new(classes: &[SizeClass], containers: u32, seed: u64) -> Self {
        let last_preloaded = classes.iter().map(|c| c.initial_files).max().unwrap_or(0);
        let mut stored = vec![VecDeque::new(); classes.len()];
        let mut container = 0;
        for number in 1..=last_preloaded {
            for class in (0..classes.len()).filter(|c| number <= classes[*c].initial_files) {
                stored[class].push_back(Object {
                    class: class as u16,
                    container,
                    number,
                    version: 0,
                    until_s: u32::MAX,
                });
                container = (container + 1) % containers;
            }
        }
        Self {
            classes: classes.to_vec(),
            stored,
            doubtful: Vec::new(),
            in_use: HashMap::new(),
            containers,
            last_preloaded,
            last_number: last_preloaded,
            popularity: Popularity::InTurn,
            seed,
            rng: Rng::with_seed(seed),
        }
    }

    pub fn with_popularity(self, popularity: Popularity) -> Self {
        Self { popularity, ..self }
    }

    pub fn stored(&self) -> Vec<Object> {
        self.stored.iter().flatten().copied().collect()
    }

    /// What a clean-up deletes. Preloaded objects stay for the next run.
    pub fn created(&self) -> Vec<Object> {
        let all = self.stored.iter().flatten().chain(&self.doubtful);
        all.filter(|object| object.number > self.last_preloaded)
            .copied()
            .collect()
    }

    /// Only before the first draw, while the objects are still in order.
    pub fn preload(&mut self, object: Object, until_s: u32) -> Job {
        self.stored[usize::from(object.class)][object.number as usize - 1].until_s = until_s;
        self.job(Create, object)
    }

    fn job(&self, operation: Operation, object: Object) -> Job {
        Job {
            operation,
            object,
            size: self.size(&object, object.version),
            after: None,
        }
    }

    fn size(&self, object: &Object, version: u32) -> u64 {
        let class = &self.classes[usize::from(object.class)];
        if class.size_min == class.size_max {
            return class.size_min;
        }
        // A preload is the same for every seed, so that the next run need not store it again.
        let preloaded = object.number <= self.last_preloaded && version == 0;
        let seed = if preloaded { 0 } else { self.seed };
        Rng::with_seed(mix((seed, object.class, object.number, version)))
            .u64(class.size_min..=class.size_max)
    }

    /// Swift is eventually consistent, so a read may return any version, even one drawn after it.
    pub fn has_had_size(&self, object: &Object, size: u64) -> bool {
        let newest = || {
            let in_use = self.in_use.get(&(object.class, object.number));
            in_use.map_or(object.version, |in_use| in_use.version)
        };
        size == self.size(object, object.version)
            || (0..=newest()).rev().any(|v| size == self.size(object, v))
    }

    fn can_change(&self, object: &Object) -> bool {
        let [_, _, update, delete] = self.classes[usize::from(object.class)].crud_profile;
        update + delete > 0.0
    }

    /// The place of an object that has not expired. Any that have are dropped as they are met.
    fn choose(&mut self, class: usize, now_s: u32) -> Option<usize> {
        let queue = &mut self.stored[class];
        while !queue.is_empty() {
            let place = match self.popularity {
                Popularity::InTurn => 0,
                Popularity::Uniform => self.rng.usize(..queue.len()),
                Popularity::Zipf => zipf(&mut self.rng, queue.len()),
            };
            if queue[place].until_s > now_s {
                return Some(place);
            }
            queue.remove(place);
        }
        None
    }

    /// `Err` is a skipped draw: the operation needs an object and its class has none. `until_s` applies
    /// to an object that the job writes.
    pub fn draw(&mut self, now_s: u32, until_s: u32) -> Result<Job, Job> {
        self.last_number = (self.last_number.checked_add(1)).unwrap_or(self.last_preloaded + 1);
        let weights = self.classes.iter().map(|c| f64::from(c.initial_files));
        let class = pick(&mut self.rng, weights);
        let profile = self.classes[class].crud_profile.into_iter();
        let operation = OPERATIONS[pick(&mut self.rng, profile)];
        let mut fresh = Object {
            class: class as u16,
            until_s,
            ..Object::default()
        };
        if operation == Create {
            fresh.container = self.rng.u32(..self.containers);
            fresh.number = self.last_number;
            return Ok(self.job(Create, fresh));
        }

        let Some(place) = self.choose(class, now_s) else {
            return Err(self.job(operation, fresh));
        };
        let mut object = self.stored[class][place];
        if operation == Update {
            (object.version, object.until_s) = (object.version + 1, until_s);
        }
        let mut job = self.job(operation, object);
        let key = (object.class, object.number);
        let queue = &mut self.stored[class];
        queue[place] = object;
        if operation == Delete {
            queue.remove(place);
        } else if self.popularity == Popularity::InTurn {
            queue.rotate_left(1);
        }
        if operation != Delete {
            if self.can_change(&object) {
                let in_use = self.in_use.entry(key).or_default();
                in_use.jobs += 1;
                in_use.version = object.version;
            }
        } else if let Some(in_use) = self.in_use.get_mut(&key) {
            let (sender, receiver) = oneshot::channel();
            (in_use.delete, job.after) = (Some(sender), Some(receiver));
        }
        Ok(job)
    }

    pub fn finish(&mut self, job: &Job, succeeded: bool) {
        let object = job.object;
        match job.operation {
            Create if succeeded => self.stored[usize::from(object.class)].push_back(object),
            Create | Delete if !succeeded => self.doubtful.push(object),
            Read | Update if self.can_change(&object) => {
                if let Entry::Occupied(mut entry) = self.in_use.entry((object.class, object.number))
                {
                    entry.get_mut().jobs -= 1;
                    if entry.get().jobs == 0 {
                        entry.remove();
                    }
                }
            }
            _ => {}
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

/// From 0. A log-uniform rank is nearly Zipf's, and rejection takes out what it has too much of.
fn zipf(rng: &mut Rng, count: usize) -> usize {
    loop {
        let rank = (count as f64 + 1.0).powf(rng.f64()).floor();
        if rank <= count as f64 && rng.f64() * rank * rank.recip().ln_1p() <= LN_2 {
            return rank as usize - 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;

    use super::*;

    fn workload(classes: &[(u32, [f64; 4])], seed: u64) -> Workload {
        let class = |&(initial_files, crud_profile)| SizeClass {
            name: "c".into(),
            size_min: 10,
            size_max: 1_000_000,
            initial_files,
            crud_profile,
        };
        Workload::new(&classes.iter().map(class).collect::<Vec<_>>(), 3, seed)
    }

    fn draw(workload: &mut Workload) -> Job {
        workload.draw(0, 100).ok().unwrap()
    }

    /// The first seed whose draws on one object begin with these operations.
    fn drawing<const N: usize>(operations: [Operation; N]) -> (Workload, [Job; N]) {
        let attempt = |seed| {
            let mut found = workload(&[(1, [0.0, 1.0, 1.0, 1.0])], seed);
            let jobs = operations.map(|_| found.draw(0, 100).unwrap_or_else(|job| job));
            (jobs.each_ref().map(|job| job.operation) == operations).then_some((found, jobs))
        };
        (0..).find_map(attempt).unwrap()
    }

    #[test]
    fn preload_alternates_classes_and_deals_containers() {
        let stored = workload(&[(3, [1.0; 4]), (1, [1.0; 4])], 0).stored();
        let seen: Vec<_> = (stored.iter().map(|o| (o.class, o.number, o.container))).collect();
        assert_eq!(seen, [(0, 1, 0), (0, 2, 2), (0, 3, 0), (1, 1, 1)]);
    }

    #[test]
    fn the_seed_decides_the_draws() {
        let draws = |seed| {
            let mut workload = workload(&[(500, [1.0; 4])], seed);
            let jobs = (0..200).map(|_| draw(&mut workload));
            jobs.map(|j| (j.operation, j.object.number, j.size))
                .collect::<Vec<_>>()
        };
        assert_eq!(draws(1), draws(1));
        assert_ne!(draws(1), draws(2));
    }

    #[test]
    fn draws_follow_class_weights_and_profiles() {
        let mut workload = workload(&[(30, [1.0, 2.0, 0.0, 0.0]), (10, [0.0, 0.0, 5.0, 0.0])], 7);
        let mut counts = [0_i32; 4];
        for _ in 0..40_000 {
            counts[draw(&mut workload).operation as usize] += 1;
        }
        for (count, expected) in counts.into_iter().zip([10_000, 20_000, 10_000, 0]) {
            assert!((count - expected).abs() <= expected / 40, "{counts:?}");
        }
    }

    #[test]
    fn draws_follow_the_popularity() {
        let cases = [
            (Popularity::InTurn, [12_500; 4]),
            (Popularity::Uniform, [12_500; 4]),
            (Popularity::Zipf, [24_000, 12_000, 8_000, 6_000]),
        ];
        for (popularity, expected) in cases {
            let classes = [(4, [0.0, 1.0, 1.0, 0.0])];
            let mut workload = workload(&classes, 7).with_popularity(popularity);
            let (mut counts, mut last, mut repeats) = ([0_i32; 4], 0, 0);
            for _ in 0..50_000 {
                let number = draw(&mut workload).object.number;
                counts[number as usize - 1] += 1;
                repeats += i32::from(std::mem::replace(&mut last, number) == number);
            }
            assert_eq!(repeats == 0, popularity == Popularity::InTurn);
            for (count, expected) in counts.into_iter().zip(expected) {
                assert!((count - expected).abs() <= expected / 30, "{counts:?}");
            }
        }
    }

    #[test]
    fn deleted_and_expired_objects_are_not_drawn() {
        let mut deletes = workload(&[(1, [0.0, 0.0, 0.0, 1.0])], 0);
        assert!(deletes.draw(0, 100).is_ok());
        assert!(deletes.draw(0, 100).is_err());
        let mut reads = workload(&[(1, [0.0, 1.0, 0.0, 0.0])], 0);
        reads.preload(reads.stored()[0], 100);
        assert!(reads.draw(99, 200).is_ok());
        assert!(reads.draw(100, 200).is_err());
        let mut updates = workload(&[(1, [0.0, 0.0, 1.0, 0.0])], 0);
        updates.preload(updates.stored()[0], 100);
        assert!(updates.draw(99, 200).is_ok() && updates.draw(199, 300).is_ok());
    }

    #[test]
    fn a_delete_waits_for_every_read_and_update() {
        let (mut workload, [read, update, delete]) = drawing([Read, Update, Delete]);
        let mut after = delete.after.unwrap();
        workload.finish(&update, true);
        assert_eq!(after.try_recv(), Err(TryRecvError::Empty));
        workload.finish(&read, true);
        assert_eq!(after.try_recv(), Err(TryRecvError::Closed));
    }

    #[test]
    fn a_read_may_return_any_version_and_no_other_size() {
        let (workload, [first, read, second]) = drawing([Update, Read, Update]);
        for size in [workload.size(&read.object, 0), first.size, second.size] {
            assert!(workload.has_had_size(&read.object, size));
            assert!(!workload.has_had_size(&read.object, size + 1));
        }
    }

    #[test]
    fn a_failed_create_is_cleaned_up_but_never_drawn() {
        let mut workload = workload(&[(2, [1.0, 0.0, 0.0, 0.0])], 0);
        let job = draw(&mut workload);
        workload.finish(&job, false);
        assert_eq!((workload.stored().len(), workload.created().len()), (2, 1));
    }
}
