//! The numbered list of generated kernels: the operation matrix, instances of the rules, and random ones.

use crate::case::Case;
use crate::matrix::{self, Probe};
use crate::{peepholes, random};
use anyhow::Result;
use ferrocast_rules::Rule;
use std::sync::Arc;

#[derive(clap::Args, Clone)]
pub struct Selection {
    /// Everything random follows from this
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// How many random kernels
    #[arg(long, default_value_t = 1000)]
    pub count: usize,
    /// How many instances of each of the optimizer's rules
    #[arg(long, default_value_t = 4)]
    pub instances: u64,
    /// The chips to compile for; each kernel draws one
    #[arg(
        long = "cpu",
        value_delimiter = ',',
        default_value = "sm_52,sm_75,sm_80,sm_90"
    )]
    pub cpus: Vec<String>,
    /// Takes only what has this text in its name, such as `matrix/fadd`, `random/` or `corpus/`
    #[arg(long = "match", default_value = "")]
    pub pattern: String,
}

enum Recipe {
    Matrix(Probe),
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
    /// Takes one in `stride` of the matrix and of the rules' instances.
    pub fn kernels(&self, stride: usize) -> Vec<Kernel> {
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let probes = matrix::probes()
            .into_iter()
            .map(|probe| (format!("matrix/{}", probe.name), Recipe::Matrix(probe)));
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
        for (name, recipe) in probes.chain(instances).chain(randoms) {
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
            Recipe::Matrix(probe) => Ok(probe.case(self.seed, &self.cpu)),
            Recipe::Rule(rule, seed) => peepholes::case(rule, *seed, &self.cpu),
            Recipe::Random(number) => random::case(self.seed, *number, &self.cpu),
        }
    }
}
