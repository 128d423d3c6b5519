//! Reads a row into any serde type: a scalar takes the next column, and a tuple or struct takes its fields in order.

use std::{iter::Peekable, vec};

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use crate::{Error, Result, Value};

pub(crate) type Row = Vec<Value<'static>>;

pub(crate) fn decode<T: DeserializeOwned>(row: Row) -> Result<T> {
    let mut columns = Columns(row.into_iter().peekable());
    let value = T::deserialize(&mut columns)?;
    match columns.0.len() {
        0 => Ok(value),
        extra => Err(Error::Decode(format!("{extra} more columns than {} has", std::any::type_name::<T>()))),
    }
}

struct Columns(Peekable<vec::IntoIter<Value<'static>>>);

impl<'de> de::Deserializer<'de> for &mut Columns {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0.next().ok_or_else(|| Error::Decode("too few columns".into()))? {
            Value::Null => visitor.visit_unit(),
            Value::Integer(number) => visitor.visit_i64(number),
            Value::Real(number) => visitor.visit_f64(number),
            Value::Text(text) => visitor.visit_string(text.into_owned()),
            Value::Blob(bytes) => visitor.visit_byte_buf(bytes.into_owned()),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(<i64 as de::Deserialize>::deserialize(self)? != 0)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.next_if_eq(&Value::Null).is_some() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(<String as de::Deserialize>::deserialize(self)?.into_deserializer())
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple_struct map identifier ignored_any
    }
}

impl<'de> de::SeqAccess<'de> for Columns {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        seed.deserialize(self).map(Some)
    }
}
