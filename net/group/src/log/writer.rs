//! Puts records on the disk, many to one sync. Everything here blocks.

use std::io;

use super::format::{FIRST_FRAME, FOLDER, Header, Place, Record, path_of};
use crate::platform::{Disk, File};

/// A buffer that one large entry has stretched beyond this is let go.
const KEPT_BUFFER_BYTES: usize = 8 << 20;

/// Records that follow one another in one file.
pub struct Run {
    pub start: Place,
    pub records: Vec<Record>,
}

#[derive(Default)]
pub struct Writer {
    open: Option<Open>,
    buffer: Vec<u8>,
}

struct Open {
    number: u32,
    file: Box<dyn File>,
    synced: u64,
}

impl Open {
    fn write_header(&self, is_sealed: bool) -> io::Result<()> {
        let synced = self.synced;
        let header = Header { synced, is_sealed };
        self.file.write(0, &header.to_bytes(self.number))
    }
}

impl Writer {
    /// Cuts off what follows `end`, and syncs the rest: a killed process may have left it unsynced.
    pub fn resume(disk: &dyn Disk, end: Place) -> io::Result<Self> {
        let open = Open {
            number: end.file,
            file: disk.create(&path_of(end.file))?,
            synced: end.offset,
        };
        open.file.truncate(end.offset)?;
        open.file.sync()?;
        disk.sync_folder(FOLDER)?;
        open.write_header(false)?;
        Ok(Self {
            open: Some(open),
            buffer: Vec::new(),
        })
    }

    /// It may be called again with the same run after an error.
    pub fn write(&mut self, disk: &dyn Disk, run: &Run) -> io::Result<()> {
        self.buffer.clear();
        for record in &run.records {
            let offset = run.start.offset + self.buffer.len() as u64;
            record.write_frame(
                Place {
                    offset,
                    ..run.start
                },
                &mut self.buffer,
            );
        }
        if run.start.offset == FIRST_FRAME {
            self.begin_file(disk, run.start.file)?;
        } else {
            let open = self.open.as_mut().expect("a file's first run opens it");
            open.file.write(run.start.offset, &self.buffer)?;
            open.file.sync()?;
            open.synced = run.start.offset + self.buffer.len() as u64;
        }
        if self.buffer.capacity() > KEPT_BUFFER_BYTES {
            self.buffer = Vec::new();
        }
        self.open.iter().try_for_each(|it| it.write_header(false))
    }

    fn begin_file(&mut self, disk: &dyn Disk, number: u32) -> io::Result<()> {
        let file = disk.create(&path_of(number))?;
        file.write(FIRST_FRAME, &self.buffer)?;
        file.sync()?;
        disk.sync_folder(FOLDER)?;
        if let Some(previous) = self.open.as_ref().filter(|it| it.number != number) {
            previous.write_header(true)?;
            previous.file.sync()?;
        }
        self.open = Some(Open {
            number,
            file,
            synced: FIRST_FRAME + self.buffer.len() as u64,
        });
        Ok(())
    }
}
