//! Makes the enums that join all types, and their dispatch, from one list.

macro_rules! types {
    ($($name:ident($type:ty),)+) => {
        use crate::disk::bulk::Source;
        use crate::disk::wire::{Input, Malformed};
        use crate::lazy_free::LazyFree;

        /// What a key holds. A clone is a cheap snapshot.
        #[derive(Clone)]
        pub enum Value {
            $($name($type),)+
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($name,)+
        }

        /// A change to a key that exists.
        pub enum Effect<'a> {
            Delete,
            /// Sets or clears the time of expiry, in Unix milliseconds.
            ExpireAt(Option<u64>),
            $($name(<$type as Type>::Effect<'a>),)+
        }

        /// A snapshot that is being written.
        pub enum Saving {
            $($name($type, <$type as Type>::Cursor),)+
        }

        /// A snapshot that is being read.
        pub enum Loading {
            $($name(<$type as Type>::Draft),)+
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$name,)+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => <$type>::NAME,)+
                }
            }

            pub fn is_popped(self) -> bool {
                match self {
                    $(Self::$name => <$type>::IS_POPPED,)+
                }
            }

            pub fn put_tag(self) -> u8 {
                match self {
                    $(Self::$name => <$type>::PUT_TAG,)+
                }
            }

            #[inline]
            pub fn empty(self) -> Value {
                match self {
                    $(Self::$name => Value::$name(Default::default()),)+
                }
            }
        }

        $(impl<'a> TryFrom<&'a Value> for &'a $type {
            type Error = WrongType;

            #[inline]
            fn try_from(value: &'a Value) -> Result<Self, WrongType> {
                match value {
                    Value::$name(it) => Ok(it),
                    _ => Err(WrongType),
                }
            }
        })+

        impl Value {
            #[inline]
            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$name(_) => Kind::$name,)+
                }
            }

            pub fn type_name(&self) -> &'static str {
                self.kind().name()
            }

            pub fn is_void(&self) -> bool {
                match self {
                    $(Self::$name(it) => Type::is_void(it),)+
                }
            }

            #[inline]
            pub fn next_expiry_ms(&self) -> Option<u64> {
                match self {
                    $(Self::$name(it) => Type::next_expiry_ms(it),)+
                }
            }

            pub fn memory_bytes(&self) -> usize {
                match self {
                    $(Self::$name(it) => Type::memory_bytes(it),)+
                }
            }

            pub fn rewritable_bytes(&self, blob_bytes: u64) -> u64 {
                match self {
                    $(Self::$name(it) => Type::rewritable_bytes(it, blob_bytes),)+
                }
            }

            pub fn discard(self, lazy_free: &mut LazyFree) {
                match self {
                    $(Self::$name(it) => Type::discard(it, lazy_free),)+
                }
            }

            /// The effect must be one of this value's type.
            #[inline]
            pub fn apply(&mut self, effect: &Effect, lazy_free: &mut LazyFree) {
                match (self, effect) {
                    $((Self::$name(it), Effect::$name(effect)) => Type::apply(it, effect, lazy_free),)+
                    _ => panic!("an effect was applied to a key of another type"),
                }
            }

            #[inline(always)]
            pub fn check(&self, effect: &Effect) -> Result<(), Malformed> {
                match (self, effect) {
                    $((Self::$name(it), Effect::$name(effect)) => Type::check(it, effect),)+
                    (_, Effect::Delete | Effect::ExpireAt(_)) => Ok(()),
                    _ => Err(Malformed("a record changes a key of another type")),
                }
            }
        }

        impl Effect<'_> {
            #[inline]
            pub fn fails_watches(&self) -> bool {
                match self {
                    Self::Delete | Self::ExpireAt(_) => true,
                    $(Self::$name(effect) => <$type>::fails_watches(effect),)+
                }
            }

            #[inline]
            pub fn may_wake(&self) -> bool {
                match self {
                    Self::Delete | Self::ExpireAt(_) => true,
                    $(Self::$name(effect) => <$type>::may_wake(effect),)+
                }
            }

            /// Appends the body of its record, and returns the tag.
            #[inline(always)]
            pub fn write_record(&self, out: &mut Vec<u8>) -> u8 {
                match self {
                    Self::Delete => codec::DELETE,
                    Self::ExpireAt(at_ms) => {
                        codec::Field::put(*at_ms, out);
                        codec::EXPIRE_AT
                    }
                    $(Self::$name(effect) => <$type>::write_record(effect, out),)+
                }
            }

            /// Reads the body of a record, and lends the effect to `then`.
            #[inline(always)]
            pub fn read_record<R>(
                tag: u8,
                input: &mut Input,
                then: impl FnOnce(&Effect) -> R,
            ) -> Result<R, Malformed> {
                match tag {
                    codec::DELETE => Ok(then(&Effect::Delete)),
                    codec::EXPIRE_AT => Ok(then(&Effect::ExpireAt(codec::Field::read(input)?))),
                    $(_ if <$type>::RECORD_TAGS.contains(&tag) => {
                        <$type>::read_record(tag, input, |effect| then(&Effect::$name(effect)))
                    })+
                    _ => Err(codec::UNKNOWN_RECORD),
                }
            }
        }

        impl Saving {
            pub fn new(value: Value) -> Self {
                match value {
                    $(Value::$name(it) => Self::$name(it, Default::default()),)+
                }
            }

            pub fn write_parts(&mut self, slice: &mut codec::Slice) -> bool {
                match self {
                    $(Self::$name(it, cursor) => it.write_parts(cursor, slice),)+
                }
            }

            pub fn into_value(self) -> Value {
                match self {
                    $(Self::$name(it, _) => Value::$name(it),)+
                }
            }
        }

        impl Loading {
            /// For the type whose first part has this tag.
            pub fn new(tag: u8) -> Result<Self, Malformed> {
                match tag {
                    $(_ if <$type>::PART_TAGS.contains(&tag) => Ok(Self::$name(Default::default())),)+
                    _ => Err(codec::UNKNOWN_PART),
                }
            }

            pub fn read_part(
                &mut self,
                tag: u8,
                input: &mut Input,
                source: &mut dyn Source,
            ) -> Result<Option<Value>, Malformed> {
                match self {
                    $(Self::$name(draft) => {
                        Ok(<$type>::read_part(draft, tag, input, source)?.map(Value::$name))
                    })+
                }
            }
        }

        #[test]
        fn no_two_types_share_a_tag() {
            for tag in 0..=u8::MAX {
                let records = [$(<$type>::RECORD_TAGS.contains(&tag), <$type>::PUT_TAG == tag,)+];
                let is_taken = matches!(tag, 0 | 1 | codec::DELETE | codec::EXPIRE_AT | 0xE0..);
                assert!(records.iter().filter(|it| **it).count() + usize::from(is_taken) <= 1);
                let parts = [$(<$type>::PART_TAGS.contains(&tag),)+ tag == codec::END];
                assert!(parts.iter().filter(|it| **it).count() <= 1);
            }
        }
    };
}
pub(super) use types;
