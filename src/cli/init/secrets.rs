//! Taking the passwords out of a URL.

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use percent_encoding::percent_decode_str;

use crate::config::expand;

const SENTINEL_OPTION: &str = "sentinel_password=";

pub struct Url {
    /// With a `${VARIABLE}` in the place of each password.
    pub template: String,
    /// The variables that were put in, and the passwords that they stand for.
    pub secrets: Vec<(&'static str, String)>,
}

impl Url {
    /// `text` may have variables already, and must be a valid `T`.
    pub fn read<T: FromStr<Err = String>>(
        flag: &str,
        text: &str,
        variable: &'static str,
    ) -> Result<Self> {
        let expanded = |text: &str| expand(text, true, &|name| std::env::var(name).ok());
        // In a URL that is not valid, the password could be anywhere.
        (expanded(text).and_then(|it| it.parse::<T>()))
            .map_err(|cause| anyhow!("{flag}: {cause}"))?;
        let mut url = Self {
            template: text.trim().into(),
            secrets: Vec::new(),
        };
        url.replace(sentinel_password(&url.template), "SENTINEL_PASSWORD");
        url.replace(login_password(&url.template), variable);
        Ok(url)
    }

    fn replace(&mut self, place: Option<Range<usize>>, variable: &'static str) {
        let Some(place) = place else { return };
        let written = &self.template[place.clone()];
        let name = written
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'));
        if written.is_empty() || name.is_some_and(|name| !name.contains('}')) {
            return;
        }
        let password = percent_decode_str(written).decode_utf8_lossy().into();
        self.secrets.push((variable, password));
        self.template
            .replace_range(place, &format!("${{{variable}}}"));
    }
}

fn login_password(url: &str) -> Option<Range<usize>> {
    let start = url.find("://")? + "://".len();
    let authority = url[start..].split(['/', '?', '#']).next()?;
    let login = &authority[..authority.rfind('@')?];
    Some(start + login.find(':')? + 1..start + login.len())
}

fn sentinel_password(url: &str) -> Option<Range<usize>> {
    let options = url.find('?')?;
    let start = options + url[options..].find(SENTINEL_OPTION)? + SENTINEL_OPTION.len();
    Some(start..start + url[start..].split('&').next()?.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::redis::RedisUrl;

    #[test]
    fn every_password_gives_way_to_a_variable() {
        let text = "redis+sentinel://ann:p%2F:w@d@a:1,b/main?sentinel_password=s3&sentinel_user=bo";
        let url = Url::read::<RedisUrl>("--redis", text, "PASSWORD").unwrap();
        assert_eq!(
            url.template,
            "redis+sentinel://ann:${PASSWORD}@a:1,b/main?sentinel_password=${SENTINEL_PASSWORD}&sentinel_user=bo"
        );
        assert_eq!(url.secrets[1], ("PASSWORD", "p/:w@d".into()));
        for kept in ["redis://a:6379", "redis://ann@a", "redis://:${PATH}@a"] {
            assert_eq!(Url::read::<RedisUrl>("", kept, "").unwrap().template, kept);
        }
    }
}
