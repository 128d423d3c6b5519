//! Values on their way into a query or out of a row.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

/// One parameter or column.
#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    /// `NULL`.
    Null,
    /// An integer, or a boolean as 0 or 1.
    Integer(i64),
    /// A floating-point number.
    Real(f64),
    /// Text.
    Text(Cow<'a, str>),
    /// Bytes.
    Blob(Cow<'a, [u8]>),
}

/// Something that can be a query's parameter.
pub trait ToValue {
    /// The value to bind.
    fn to_value(&self) -> Value<'_>;
}

/// Stores a value as JSON text, and reads it back.
#[derive(Debug, Clone, PartialEq)]
pub struct Json<T>(pub T);

/// Stores a variant without data by its serde name. The enum itself reads it back.
#[derive(Debug, Clone, Copy)]
pub struct Name<T>(pub T);

macro_rules! to_value {
    ($($type:ty => |$it:ident| $value:expr;)*) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value<'_> {
                let $it = self;
                $value
            }
        }
    )*};
}

to_value! {
    bool => |it| Value::Integer((*it).into());
    i32 => |it| Value::Integer((*it).into());
    u32 => |it| Value::Integer((*it).into());
    i64 => |it| Value::Integer(*it);
    f64 => |it| Value::Real(*it);
    str => |it| Value::Text(it.into());
    String => |it| Value::Text(it.into());
    Arc<str> => |it| Value::Text((**it).into());
    [u8] => |it| Value::Blob(it.into());
    Vec<u8> => |it| Value::Blob(it.into());
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value<'_> {
        (**self).to_value()
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

impl<T: Serialize> ToValue for Json<T> {
    fn to_value(&self) -> Value<'_> {
        Value::Text(serde_json::to_string(&self.0).expect("a stored type serializes as JSON").into())
    }
}

impl<T: Serialize> ToValue for Name<T> {
    fn to_value(&self) -> Value<'_> {
        match serde_json::to_value(&self.0) {
            Ok(serde_json::Value::String(name)) => Value::Text(name.into()),
            other => panic!("only a variant without data has a name, not {other:?}"),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Json<T> {
    fn deserialize<D: Deserializer<'de>>(column: D) -> Result<Self, D::Error> {
        serde_json::from_str(&String::deserialize(column)?).map(Self).map_err(serde::de::Error::custom)
    }
}

/// As the value inside, so that a row can be an action's output.
impl<T: Serialize> Serialize for Json<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}
