//! How a mapping's parameters find rows.

use super::{Inspector, Table, Trouble};
use crate::mapping::{Mapping, Source, TableName};

/// The columns of one table that a mapping's parameters are compared with.
pub struct Lookup {
    pub name: TableName,
    pub columns: Vec<String>,
    pub table: Table,
}

impl Lookup {
    pub fn is_indexed(&self) -> bool {
        (self.table.indexes.iter()).any(|index| index.starts_with_any(&self.columns))
    }

    pub fn is_unique(&self) -> bool {
        (self.table.indexes.iter()).any(|index| index.pins_a_row(&self.columns))
    }
}

impl Inspector {
    pub async fn lookups(&mut self, mapping: &Mapping) -> Result<Vec<Lookup>, Trouble> {
        let parameters = 0..mapping.parameter_names().len();
        let mut lookups = Vec::<Lookup>::new();
        for sources in parameters.flat_map(|index| mapping.sql().compared_columns(index)) {
            for Source {
                table: name,
                column,
            } in sources
            {
                let table = self.table(&name.quoted()).await?;
                let is_it = |(it, _): &&(String, _)| it.to_lowercase() == *column;
                let Some((column, _)) = table.columns.iter().find(is_it).cloned() else {
                    continue;
                };
                match lookups.iter_mut().find(|it| it.name == *name) {
                    Some(lookup) if lookup.columns.contains(&column) => {}
                    Some(lookup) => lookup.columns.push(column),
                    None => lookups.push(Lookup {
                        name: name.clone(),
                        columns: vec![column],
                        table,
                    }),
                }
                break;
            }
        }
        Ok(lookups)
    }
}
