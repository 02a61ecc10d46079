//! Figures in at most six characters.

pub fn count(count: u64) -> String {
    match count {
        ..100_000 => count.to_string(),
        _ => scaled(count as f64, 1000.0, ["", "k", "M", "G", "T", "P", "E"]),
    }
}

pub fn rate(per_second: f64) -> String {
    match per_second > 0.0 && per_second < 9.95 {
        true => format!("{per_second:.1}"),
        false => count(per_second.round() as u64),
    }
}

pub fn bytes(bytes: u64) -> String {
    let units = ["B", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    scaled(bytes as f64, 1024.0, units)
}

pub fn duration(ms: u64) -> String {
    match ms / 1000 {
        0 => format!("{ms}ms"),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

fn scaled(mut amount: f64, step: f64, units: [&str; 7]) -> String {
    let mut power = 0;
    while amount >= 999.5 {
        (amount, power) = (amount / step, power + 1);
    }
    let decimals = usize::from(power > 0 && amount < 99.95);
    format!("{amount:.decimals$}{}", units[power])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_round_up_into_the_next_unit() {
        let counts = [99_999, 100_000, 999_500, u64::MAX].map(count);
        assert_eq!(counts, ["99999", "100k", "1.0M", "18.4E"]);
        assert_eq!([0.0, 0.26, 9.96].map(rate), ["0", "0.3", "10"]);
        let sizes = [999, 1023, 5 << 20, u64::MAX].map(bytes);
        assert_eq!(sizes, ["999B", "1.0Ki", "5.0Mi", "16.0Ei"]);
        let times = [999, 59_999, 61_000, 3_600_000, 86_400_000].map(duration);
        assert_eq!(times, ["999ms", "59s", "1m01s", "1h00m", "1d"]);
    }
}
