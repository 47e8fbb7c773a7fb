//! Every value of a TOML document, in one list.

use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

pub struct Place {
    /// Dotted, such as `mapping.0.sql`.
    pub path: String,
    /// The offsets where the value, its name and the table around it begin.
    pub value: usize,
    pub name: Option<usize>,
    pub table: Option<usize>,
}

/// A table or an array comes before what it holds.
pub fn of(root: &DeTable) -> Vec<Place> {
    let mut places = Vec::new();
    for (name, value) in root {
        let (path, name) = (name.get_ref().to_string(), Some(name.span().start));
        list(path, name, None, value, &mut places);
    }
    places
}

/// Removes the value at `index` in the list.
pub fn remove(root: &mut DeTable, mut index: usize) {
    remove_from_table(root, &mut index);
}

fn list(
    path: String,
    name: Option<usize>,
    table: Option<usize>,
    value: &Spanned<DeValue>,
    places: &mut Vec<Place>,
) {
    let start = value.span().start;
    places.push(Place {
        path: path.clone(),
        value: start,
        name,
        table,
    });
    match value.get_ref() {
        DeValue::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                list(format!("{path}.{index}"), None, Some(start), item, places);
            }
        }
        DeValue::Table(entries) => {
            for (name, item) in entries {
                let path = format!("{path}.{}", name.get_ref());
                list(path, Some(name.span().start), Some(start), item, places);
            }
        }
        _ => {}
    }
}

fn remove_from_table(table: &mut DeTable, countdown: &mut usize) {
    let entries = std::mem::take(table).into_iter();
    let kept = entries.filter_map(|(name, value)| Some((name, unless_due(value, countdown)?)));
    *table = kept.collect();
}

fn unless_due<'t>(
    mut value: Spanned<DeValue<'t>>,
    countdown: &mut usize,
) -> Option<Spanned<DeValue<'t>>> {
    let is_due = *countdown == 0;
    *countdown = countdown.wrapping_sub(1);
    match value.get_mut() {
        _ if is_due => return None,
        DeValue::Table(table) => remove_from_table(table, countdown),
        DeValue::Array(items) => {
            let all = std::mem::replace(items, DeArray::new()).into_iter();
            *items = all.filter_map(|item| unless_due(item, countdown)).collect();
        }
        _ => {}
    }
    Some(value)
}
