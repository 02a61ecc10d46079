//! All that is wrong with the settings, so that one start reports it together.

use anyhow::bail;

/// Beyond so many, it is hardly a configuration file.
const MOST: usize = 50;

#[derive(Default)]
pub struct Problems {
    /// Each with the rank of its directive among all that were read.
    found: Vec<(usize, String)>,
    is_hopeless: bool,
}

impl Problems {
    pub fn add(&mut self, rank: usize, error: &anyhow::Error) {
        let text = format!("{error:#}");
        // A file may be included twice.
        if self.found.iter().all(|(_, earlier)| *earlier != text) {
            self.found.push((rank, text));
        }
    }

    pub fn count(&self) -> usize {
        self.found.len()
    }

    pub fn give_up(&mut self) {
        self.is_hopeless = true;
    }

    /// Whether to read no further.
    pub fn are_enough(&self) -> bool {
        self.is_hopeless || self.count() >= MOST
    }

    pub fn report(mut self) -> anyhow::Result<()> {
        self.found.sort_by_key(|(rank, _)| *rank);
        let lead = if self.are_enough() { "at least " } else { "" };
        match &Vec::from_iter(self.found.into_iter().map(|(_, text)| text))[..] {
            [] => Ok(()),
            [only] => bail!("{only}"),
            all => bail!(
                "the settings have {lead}{} problems:\n  {}",
                all.len(),
                all.join("\n  ")
            ),
        }
    }
}
