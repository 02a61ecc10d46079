//! A description of the machine, for the report.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::catalog::Product;
use crate::cpus::Cpus;

#[derive(Default, Serialize)]
pub struct Machine {
    pub processor: String,
    pub cpus: usize,
    pub kernel: String,
    /// Each server's name and version.
    pub servers: Vec<String>,
}

impl Machine {
    pub fn describe(cpus: &Cpus, programs: &[(Product, PathBuf)]) -> Result<Self> {
        let cpuinfo = read_to_string("/proc/cpuinfo")?;
        let model = cpuinfo
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let named = |(product, path): &(Product, PathBuf)| {
            Ok(format!("{} {}", product.label(), version(path)?))
        };
        Ok(Self {
            processor: model
                .map_or(std::env::consts::ARCH, |(_, name)| name)
                .to_owned(),
            cpus: cpus.count(),
            kernel: read_to_string("/proc/sys/kernel/osrelease")?
                .trim()
                .to_owned(),
            servers: programs.iter().map(named).collect::<Result<_>>()?,
        })
    }

    pub fn add(&mut self, name: &str, program: &Path) -> Result<()> {
        self.servers.push(format!("{name} {}", version(program)?));
        Ok(())
    }

    pub fn summary(&self) -> String {
        let Self {
            processor,
            cpus,
            kernel,
            servers,
        } = self;
        format!(
            "{}; {processor}, {cpus} CPUs, Linux {kernel}",
            servers.join(", ")
        )
    }
}

fn version(program: &Path) -> Result<String> {
    let output = Command::new(program).arg("--version").output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut words = text
        .split_whitespace()
        .map(|word| word.trim_start_matches(['v', '=']));
    let version = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    let version =
        version.with_context(|| format!("{} --version names no version", program.display()))?;
    Ok(version.escape_debug().to_string())
}
