//! The value of `server-cpulist`.

use std::fmt;
use std::str::FromStr;

use super::SettingError;

/// As many as an affinity mask has.
const MAX_CPUS: usize = 1024;

/// Numbers and ranges between commas, such as `0,2-5`. A range may have a step, as in `0-7:2`.
#[derive(Clone, Debug, Default)]
pub struct CpuList {
    text: String,
    cpus: Vec<usize>,
}

impl CpuList {
    /// In rising order. Empty if there is no list.
    pub fn cpus(&self) -> &[usize] {
        &self.cpus
    }
}

fn parse_range(text: &str) -> Option<impl Iterator<Item = usize>> {
    let (range, step) = text.split_once(':').unwrap_or((text, "1"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let [first, last, step] = [first, last, step].map(|number| number.trim().parse().ok());
    let (first, last, step) = (first?, last?, step?);
    (first <= last && last < MAX_CPUS && step > 0).then(|| (first..=last).step_by(step))
}

impl FromStr for CpuList {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let mut is_listed = [false; MAX_CPUS];
        for range in text.split_terminator(',') {
            let range = parse_range(range).ok_or(SettingError::Unsupported(
                "argument must list CPUs below 1024, such as 0,2-5 or 0-7:2",
            ))?;
            range.for_each(|cpu| is_listed[cpu] = true);
        }
        Ok(Self {
            text: text.to_owned(),
            cpus: (0..MAX_CPUS).filter(|&cpu| is_listed[cpu]).collect(),
        })
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_have_numbers_ranges_and_steps() {
        let cpus = |text: &str| text.parse::<CpuList>().ok().map(|list| list.cpus);
        assert_eq!(cpus(""), Some(vec![]));
        assert_eq!(cpus("9,0-7:2,1-2"), Some(vec![0, 1, 2, 4, 6, 9]));
        for bad in ["a", "3-1", "0-4:0", "1024", "1,,2", "-1"] {
            assert_eq!(cpus(bad), None, "{bad}");
        }
    }
}
