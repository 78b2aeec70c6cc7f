//! The numbered list of generated kernels: the operation matrix, instances of the rules, and random ones.

use crate::case::Case;
use crate::matrix::{self, Probe};
use crate::target::Target;
use crate::{peepholes, random};
use anyhow::{Result, ensure};
use ferrocast_rules::Rule;
use std::sync::Arc;

#[derive(clap::Args, Clone)]
pub struct Selection {
    #[arg(long, value_enum, default_value = "nvptx")]
    pub target: Target,
    /// Everything random follows from this
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// How many random kernels
    #[arg(long, default_value_t = 1000)]
    pub count: usize,
    /// How many instances of each of the optimizer's rules
    #[arg(long, default_value_t = 4)]
    pub instances: u64,
    /// The chips to compile for; each kernel draws one [default: a few of the target's]
    #[arg(long = "cpu", value_delimiter = ',')]
    pub cpus: Vec<String>,
    /// Takes only what has this text in its name, such as `matrix/fadd`, `random/` or `corpus/`
    #[arg(long = "match", default_value = "")]
    pub pattern: String,
}

enum Recipe {
    /// With whether all its values are uniform.
    Matrix(Probe, bool),
    /// With the seed of this instance.
    Rule(Arc<Rule>, u64),
    Random(usize),
}

pub struct Kernel {
    pub name: String,
    recipe: Recipe,
    seed: u64,
    cpu: String,
}

impl Selection {
    /// Fills in the chips, and checks that they are the target's.
    pub fn with_cpus(mut self) -> Result<Self> {
        if self.cpus.is_empty() {
            self.cpus = self
                .target
                .usual_cpus()
                .iter()
                .map(|&cpu| cpu.to_owned())
                .collect();
        }
        for cpu in &self.cpus {
            ensure!(
                Target::of_cpu(cpu) == self.target,
                "`{cpu}` is no chip of this `--target`"
            );
        }
        Ok(self)
    }

    /// Takes one in `stride` of the matrix and of the rules' instances.
    pub fn kernels(&self, stride: usize) -> Vec<Kernel> {
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let mut probes = Vec::new();
        for (folder, is_uniform) in [("matrix", false), ("matrix/uniform", true)] {
            if !is_uniform || self.target.has_scalar_unit() {
                let named = |probe: Probe| {
                    (
                        format!("{folder}/{}", probe.name),
                        Recipe::Matrix(probe, is_uniform),
                    )
                };
                probes.extend(
                    matrix::probes(self.target, is_uniform)
                        .into_iter()
                        .map(named),
                );
            }
        }
        let randoms = (0..self.count).map(|number| {
            (
                format!("random/{}-{number:05}", self.seed),
                Recipe::Random(number),
            )
        });
        let mut instances = Vec::new();
        for (index, rule) in ferrocast_rules::all()
            .expect("the optimizer was built from them")
            .into_iter()
            .map(Arc::new)
            .enumerate()
        {
            for number in 0..self.instances {
                let name = format!(
                    "rule/{}-{index}-{number}",
                    rule.place.replace(".rules", "").replace(':', "-")
                );
                let seed =
                    fastrand::Rng::with_seed(self.seed << 40 ^ number << 16 ^ index as u64).u64(..);
                instances.push((name, Recipe::Rule(rule.clone(), seed)));
            }
        }
        let mut kernels = Vec::new();
        for (name, recipe) in probes.into_iter().chain(instances).chain(randoms) {
            let cpu = self.cpus[rng.usize(..self.cpus.len())].clone();
            let is_drawn =
                rng.u64(..).is_multiple_of(stride as u64) || matches!(recipe, Recipe::Random(_));
            if is_drawn && name.contains(&self.pattern) {
                kernels.push(Kernel {
                    name,
                    recipe,
                    seed: self.seed,
                    cpu,
                });
            }
        }
        kernels
    }
}

impl Kernel {
    pub fn case(&self) -> Result<Case> {
        match &self.recipe {
            Recipe::Matrix(probe, is_uniform) => {
                Ok(probe.case(self.seed, &self.cpu).ported(*is_uniform))
            }
            Recipe::Rule(rule, seed) => Ok(peepholes::case(rule, *seed, &self.cpu)?.ported(false)),
            Recipe::Random(number) => random::case(self.seed, *number, &self.cpu),
        }
    }
}
