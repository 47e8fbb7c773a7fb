//! Printing the decimals, times and addresses that the servers store in packed forms.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::{Duration, UNIX_EPOCH};

use super::column::DECIMAL_BYTES;
use super::cursor::Cursor;
use crate::mapping::{big_endian, little_endian};

/// Groups of up to nine digits. The first bit is set unless the number is negative, and then all
/// bits are inverted.
pub fn decimal(cell: &[u8], whole: usize, scale: usize) -> Option<String> {
    let is_negative = cell.first()? & 0x80 == 0;
    let mut bytes: Vec<_> = cell
        .iter()
        .map(|it| if is_negative { !it } else { *it })
        .collect();
    bytes[0] ^= 0x80;
    let (mut groups, mut digits) = (Cursor(&bytes), String::new());
    let full = std::iter::repeat_n(9, whole / 9 + scale / 9);
    let widths = [whole % 9].into_iter().chain(full).chain([scale % 9]);
    for width in widths.filter(|width| *width > 0) {
        let group = big_endian(groups.take(DECIMAL_BYTES[width])?.iter());
        digits += &format!("{group:0width$}");
    }
    let (whole, fraction) = digits.split_at_checked(whole)?;
    let sign = if is_negative && digits.contains(|it| it != '0') {
        "-"
    } else {
        ""
    };
    let point = if scale > 0 { "." } else { "" };
    Some(format!(
        "{sign}{:0>1}{point}{fraction}",
        whole.trim_start_matches('0')
    ))
}

pub fn date(cell: &[u8]) -> String {
    let bits = little_endian(cell);
    format!("{:04}-{:02}-{:02}", bits >> 9, bits >> 5 & 15, bits & 31)
}

pub fn date_time(cell: &[u8], digits: usize) -> String {
    let (bits, fraction) = split(big_endian(cell.iter()), digits);
    let (months, day) = (bits >> 22 & 0x1_ffff, bits >> 17 & 31);
    let time = clock(bits & 0x1_ffff);
    format!(
        "{:04}-{:02}-{day:02} {time}{fraction}",
        months / 13,
        months % 13
    )
}

/// In UTC, as the loader reads it.
pub fn timestamp(cell: &[u8], digits: usize) -> String {
    let (seconds, fraction) = split(big_endian(cell.iter()), digits);
    let moment = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds));
    moment.to_string().replace('T', " ").replace('Z', &fraction)
}

/// Stored with half of its range added, so that it sorts as bytes.
pub fn time(cell: &[u8], digits: usize) -> String {
    let (stored, zero) = (big_endian(cell.iter()), 1 << (8 * cell.len() - 1));
    let (bits, fraction) = split(stored.abs_diff(zero), digits);
    format!(
        "{}{}{fraction}",
        if stored < zero { "-" } else { "" },
        clock(bits)
    )
}

fn clock(bits: u64) -> String {
    format!("{:02}:{:02}:{:02}", bits >> 12, bits >> 6 & 63, bits & 63)
}

/// Takes the fraction, a byte for every two digits, off the end of `stored`.
fn split(stored: u64, digits: usize) -> (u64, String) {
    let bits = 8 * digits.div_ceil(2);
    let fraction = (stored & ((1 << bits) - 1)) / if digits % 2 == 1 { 10 } else { 1 };
    match digits {
        0 => (stored, String::new()),
        _ => (stored >> bits, format!(".{fraction:0digits$}")),
    }
}

/// As MariaDB prints it: unlike the standard, it shortens even a single zero group.
pub fn inet6(bytes: [u8; 16]) -> String {
    let groups = Ipv6Addr::from(bytes).segments();
    let zeros_from = |start: usize| groups[start..].iter().take_while(|it| **it == 0).count();
    let start = (0..8).rev().max_by_key(|at| zeros_from(*at)).unwrap_or(0);
    let print = |groups: &[u16]| {
        groups
            .iter()
            .map(|it| format!("{it:x}"))
            .collect::<Vec<_>>()
            .join(":")
    };
    let [.., a, b, c, d] = bytes;
    match (start, zeros_from(start)) {
        (_, 0) => print(&groups),
        (0, 6) => format!("::{}", Ipv4Addr::new(a, b, c, d)),
        (0, 5) if groups[5] == 0xffff => format!("::ffff:{}", Ipv4Addr::new(a, b, c, d)),
        (_, zeros) => format!(
            "{}::{}",
            print(&groups[..start]),
            print(&groups[start + zeros..])
        ),
    }
}
