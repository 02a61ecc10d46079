//! Blobs that a start has left unread, so that it could serve sooner.
//!
//! Whoever first needs one reads it there and then, and a thread of its own reads all the others.
//! Either way it is checked before it is used. If that fails, the server stops, as its start would have.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::{fmt, io};

use super::FileName;
use super::blob::Blob;
use super::bulk::{Place, checked_blob};
use super::cold::{Catalog, Segment};
use super::frame::{FolderId, Salt};

/// Neighbours share a read of up to this.
const RUN_BYTES: u64 = 256 << 10;

/// The segments of a folder, for any thread of a running server.
pub trait LateReader: Send + Sync {
    /// Blocks until it has filled all of `buffer`.
    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Ends the process. The fault names the file and the offset.
    fn fail(&self, fault: &str) -> !;
}

struct Origin {
    id: FolderId,
    reader: Box<dyn LateReader>,
}

impl Origin {
    /// Reads blobs of one segment, in ascending order, and all that lies between them.
    fn read(&self, run: &[UnreadBlob], buffer: &mut Vec<u8>) {
        let first = run[0].place();
        let (file, start) = (FileName::Segment(first.segment), u64::from(first.offset));
        let end = run.iter().map(|it| it.place().end()).fold(start, u64::max);
        buffer.resize((end - start) as usize, 0);
        if let Err(cause) = self.reader.read(file, start, buffer) {
            (self.reader).fail(&format!("cannot read {file} at offset {start}: {cause}"));
        }
        let salt = Salt::new(self.id, file);
        for unread in run {
            let (place, offset) = (unread.place(), u64::from(unread.place().offset));
            let stored = &buffer[(offset - start) as usize..(place.end() - start) as usize];
            let blob = checked_blob(stored, (file, salt), offset);
            let blob = blob.unwrap_or_else(|fault| self.reader.fail(&fault));
            blob.home().set(place);
            unread.0.blob.get_or_init(|| blob);
        }
    }
}

struct Shared {
    place: Place,
    blob: OnceLock<Blob>,
    origin: Arc<Origin>,
}

/// Clones share the one blob that it turns into.
#[derive(Clone)]
pub struct UnreadBlob(Arc<Shared>);

impl UnreadBlob {
    /// The heap that it takes beside that blob.
    pub const OVERHEAD_BYTES: usize = 2 * size_of::<usize>() + size_of::<Shared>();

    /// Where it lay at the start.
    pub fn place(&self) -> Place {
        self.0.place
    }

    pub fn is_read(&self) -> bool {
        self.0.blob.get().is_some()
    }

    /// Waits for the disk, unless it has been read by now.
    #[inline]
    pub fn blob(&self) -> &Blob {
        self.0.blob.get().unwrap_or_else(|| self.read())
    }

    #[cold]
    fn read(&self) -> &Blob {
        (self.0.origin).read(std::slice::from_ref(self), &mut Vec::new());
        self.0.blob.get().expect("it was just read")
    }
}

impl fmt::Debug for UnreadBlob {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.place().fmt(out)
    }
}

/// All that a start has left unread. No segment of that start is removed while this lives.
pub struct Unread {
    origin: Arc<Origin>,
    blobs: Mutex<HashMap<Place, Weak<Shared>, ahash::RandomState>>,
    _segments: Vec<Arc<Segment>>,
}

impl Unread {
    pub(crate) fn new(id: FolderId, reader: Box<dyn LateReader>, catalog: &Catalog) -> Self {
        Self {
            origin: Arc::new(Origin { id, reader }),
            blobs: Mutex::default(),
            _segments: catalog.segments().cloned().collect(),
        }
    }

    /// The copies of a value get the same one.
    pub(crate) fn blob(&self, place: Place) -> UnreadBlob {
        let mut blobs = self.blobs.lock().expect("a panic stops the process");
        let known = blobs.entry(place).or_default();
        UnreadBlob(known.upgrade().unwrap_or_else(|| {
            let (blob, origin) = (OnceLock::new(), self.origin.clone());
            let shared = Arc::new(Shared {
                place,
                blob,
                origin,
            });
            *known = Arc::downgrade(&shared);
            shared
        }))
    }

    /// Reads what is still in use. The newest segment comes first, since consumers want that most.
    pub fn read_all(self) {
        let blobs = self.blobs.into_inner().expect("a panic stops the process");
        let mut blobs = Vec::from_iter(blobs);
        blobs.sort_unstable_by_key(|(place, _)| (!place.segment, place.offset));
        let stretch = |place: &Place| (place.segment, u64::from(place.offset) / RUN_BYTES);
        let mut buffer = Vec::new();
        for neighbours in blobs.chunk_by(|(one, _), (next, _)| stretch(one) == stretch(next)) {
            let living = neighbours.iter().filter_map(|(_, blob)| blob.upgrade());
            let run: Vec<_> = living.map(UnreadBlob).filter(|it| !it.is_read()).collect();
            if !run.is_empty() {
                self.origin.read(&run, &mut buffer);
            }
        }
    }
}
