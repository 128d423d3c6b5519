//! A query string or a form, as RFC 6749 reads it: an empty value is absent, and a repeated name is refused.

use std::{borrow::Cow, collections::HashMap};

use switchboard_engine::text;

use super::{OAuthError, Result};

const BYTES: usize = 16 << 10;

pub(super) struct Parameters<'a>(HashMap<Cow<'a, str>, Cow<'a, str>>);

impl<'a> Parameters<'a> {
    pub(super) fn parse(encoded: &'a [u8]) -> Result<Self> {
        if encoded.len() > BYTES {
            return Err(OAuthError::invalid_request(format!("the parameters are over {} KB", BYTES >> 10)));
        }
        let mut values = HashMap::new();
        for (name, value) in url::form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty()) {
            if values.insert(name.clone(), value).is_some() {
                return Err(OAuthError::invalid_request(format!("{} is given twice", text::shorten(&name, 50))));
            }
        }
        Ok(Self(values))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(AsRef::as_ref)
    }

    pub(super) fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| OAuthError::invalid_request(format!("the parameter {name} is missing")))
    }
}
