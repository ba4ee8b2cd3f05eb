//! Batches in and results out, where there is one source and one output.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::time::Duration;

use ringmill::{Chunk, Consumer, Engine, Producer, Pushed, Received, Reservation};

use crate::arguments::{initialised, items, ringmill_span, timeout};
use crate::engine::{Handle, ringmill_engine};
use crate::side::{Side, Words};
use crate::status::{
    Failure, RINGMILL_END, RINGMILL_ERROR_BATCH, RINGMILL_ERROR_CLOSED, RINGMILL_OK, RINGMILL_PENDING, Result, guarded,
    ringmill_status,
};

static INPUT: Words = Words {
    name: "this engine's input side",
    is_lent: "a reservation is open: end it with ringmill_commit or ringmill_cancel first",
    is_not_lent: "no reservation is open: make one with ringmill_reserve first",
};

static OUTPUT: Words = Words {
    name: "this engine's output side",
    is_lent: "a slot is being read: give it back with ringmill_release first",
    is_not_lent: "no slot is being read: take one with ringmill_read first",
};

pub struct Stream {
    input: Side<Option<Producer<u8>>, Reservation<'static, u8>>,
    output: Side<Output, Chunk<'static, u8>>,
    pub slot_bytes: usize,
    pub capacity_bytes: usize,
}

struct Output {
    consumer: Option<Consumer<u8>>,
    /// The result that C is lent. `malloc` aligns it for any sample.
    result: Vec<u8>,
    /// The one before, which C may have passed back as the batch to process.
    earlier: Vec<u8>,
}

#[cold]
pub fn finished() -> Failure {
    Failure::new(RINGMILL_ERROR_CLOSED, "the stream was finished, so it takes no more input: open another engine")
}

#[cold]
fn abandoned() -> Failure {
    Failure::new(RINGMILL_ERROR_CLOSED, "the stream was abandoned, so it gives no more results: open another engine")
}

impl Stream {
    pub fn new(engine: Engine<u8, u8>) -> Self {
        let (producer, consumer) = engine.split();
        let output = Output { consumer: Some(consumer), result: Vec::new(), earlier: Vec::new() };
        Self {
            slot_bytes: producer.slot_len(),
            capacity_bytes: producer.capacity(),
            input: Side::new(Some(producer), &INPUT),
            output: Side::new(output, &OUTPUT),
        }
    }

    pub fn check_idle(&self) -> Result<()> {
        self.input.check_idle()?;
        self.output.check_idle()
    }

    pub fn process(&self, engine: &ringmill_engine, batch: &[u8], result: &mut ringmill_span) -> Result {
        let mut input = self.input.enter()?;
        let output = &mut *self.output.enter()?;
        output.consumer.as_ref().ok_or_else(abandoned)?;
        let producer = input.take().ok_or_else(finished)?;
        let mut whole = Engine::join(producer, output.consumer.take().ok_or_else(abandoned)?);
        std::mem::swap(&mut output.result, &mut output.earlier);
        output.result.clear();
        let outcome = whole.process_into(batch, &mut output.result);
        let (producer, consumer) = whole.split();
        *input = Some(producer);
        output.consumer = Some(consumer);
        *result = ringmill_span::of(&output.result);
        outcome.map(|()| RINGMILL_OK).map_err(|error| engine.locate(error))
    }

    pub fn finish(&self) -> Result {
        *self.input.enter()? = None;
        Ok(RINGMILL_OK)
    }

    /// Ends the stream, and gives all that is left as one result.
    pub fn drain(&self, engine: &ringmill_engine, result: &mut ringmill_span) -> Result {
        let output = &mut *self.output.enter()?;
        let consumer = output.consumer.as_mut().ok_or_else(abandoned)?;
        self.finish()?;
        output.result.clear();
        loop {
            let has_more = consumer.pull_into(&mut output.result);
            *result = ringmill_span::of(&output.result);
            if !has_more.map_err(|error| engine.locate(error))? {
                return Ok(RINGMILL_OK);
            }
        }
    }
}

/// Both sides. Sends a batch of any length and waits for its result, which follows any that were still to be pulled.
/// It cannot deadlock on a full ring. If the stream fails, `result` has what came back before that.
/// The result is valid until the next call on the output side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_process(
    engine: Handle,
    data: *const c_void,
    bytes: usize,
    result: Option<&mut MaybeUninit<ringmill_span>>,
) -> ringmill_status {
    guarded(|| {
        let result = initialised(result, "result", ringmill_span::of(&[]))?;
        let engine = engine.get()?;
        // SAFETY: `data` is null or has that many bytes.
        let batch = unsafe { items(data.cast(), bytes, "data") }?;
        engine.stream()?.process(engine, batch, result)
    })
}

/// Input side. Copies a batch into the ring. With a timeout, it sends the whole batch or returns RINGMILL_PENDING,
/// and refuses a batch that is larger than `capacity_bytes`. With RINGMILL_FOREVER it takes any length, and waits
/// whenever the ring is full until another thread takes results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringmill_push(
    engine: Handle,
    data: *const c_void,
    bytes: usize,
    timeout_us: i64,
) -> ringmill_status {
    guarded(|| {
        let engine = engine.get()?;
        // SAFETY: `data` is null or has that many bytes.
        let batch = unsafe { items(data.cast(), bytes, "data") }?;
        let mut input = engine.stream()?.input.enter()?;
        let producer = input.as_mut().ok_or_else(finished)?;
        let pushed = match timeout(timeout_us) {
            None => producer.push(batch).map(|()| Pushed::Accepted),
            Some(Duration::ZERO) => producer.try_push(batch),
            Some(timeout) => producer.push_timeout(batch, timeout),
        };
        match pushed.map_err(|error| engine.locate(error))? {
            Pushed::Accepted => Ok(RINGMILL_OK),
            Pushed::Full => Ok(RINGMILL_PENDING),
        }
    })
}

/// Input side. Lends this many bytes of a slot, at most `slot_bytes`, to be filled in place. They hold leftovers, and
/// may be slow to read. The side then takes no call but ringmill_commit() or ringmill_cancel().
/// Unless it returns RINGMILL_OK, `*data` is null.
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_reserve(
    engine: Handle,
    bytes: usize,
    timeout_us: i64,
    data: Option<&mut MaybeUninit<*mut c_void>>,
) -> ringmill_status {
    guarded(|| {
        let data = initialised(data, "data", null_mut())?;
        let engine = engine.get()?;
        let reserve = |producer: &'static mut Option<Producer<u8>>| {
            let producer = producer.as_mut().ok_or_else(finished)?;
            let reserved = match timeout(timeout_us) {
                None => producer.reserve(bytes).map(Some),
                Some(Duration::ZERO) => producer.try_reserve(bytes),
                Some(timeout) => producer.reserve_timeout(bytes, timeout),
            };
            let Some(mut reservation) = reserved.map_err(|error| engine.locate(error))? else {
                return Ok((None, RINGMILL_PENDING));
            };
            *data = reservation.values().as_mut_ptr().cast();
            Ok((Some(reservation), RINGMILL_OK))
        };
        let input = engine.stream()?.input.enter()?;
        // SAFETY: Only the reservation borrows from the producer, and the stream is boxed.
        unsafe { input.lend(reserve) }
    })
}

/// Input side. Sends the first `bytes` of the reservation. Unless `ends_batch` is true, the next commit or push
/// continues the same batch. After an error the reservation is still open.
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_commit(engine: Handle, bytes: usize, ends_batch: bool) -> ringmill_status {
    guarded(|| {
        engine.get()?.stream()?.input.settle(|loan| {
            let reservation = loan.as_mut().expect("a side that is lent has a loan");
            let reserved = reservation.values().len();
            if bytes > reserved {
                let message = format!("{reserved} bytes were reserved, not {bytes}: commit no more than that");
                return Err(Failure::new(RINGMILL_ERROR_BATCH, message));
            }
            if bytes < reserved {
                reservation.truncate(bytes)?;
            }
            let send = if ends_batch { Reservation::commit } else { Reservation::commit_part };
            loan.take().into_iter().for_each(send);
            Ok(RINGMILL_OK)
        })
    })
}

/// Input side. Ends the reservation, and sends nothing.
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_cancel(engine: Handle) -> ringmill_status {
    guarded(|| engine.get()?.stream()?.input.settle(give_back))
}

/// Input side. Ends the stream, without waiting. The output side then gives the results still under way, whatever
/// the stages were holding back (as one more batch, if there is any), and RINGMILL_END.
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_finish(engine: Handle) -> ringmill_status {
    guarded(|| engine.get()?.stream()?.finish())
}

/// Output side. Gives the whole result of the next batch, or returns RINGMILL_PENDING or RINGMILL_END and an empty
/// span. Every batch has one result, which may be empty. It is valid until the next call on the output side.
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_pull(
    engine: Handle,
    timeout_us: i64,
    result: Option<&mut MaybeUninit<ringmill_span>>,
) -> ringmill_status {
    guarded(|| {
        let result = initialised(result, "result", ringmill_span::of(&[]))?;
        let engine = engine.get()?;
        let output = &mut *engine.stream()?.output.enter()?;
        let consumer = output.consumer.as_mut().ok_or_else(abandoned)?;
        let received = match timeout(timeout_us) {
            None => {
                let mut batch = std::mem::take(&mut output.result);
                batch.clear();
                let pulled = consumer.pull_into(&mut batch);
                pulled.map(|has_batch| if has_batch { Received::Ready(batch) } else { Received::End })
            }
            Some(Duration::ZERO) => consumer.try_pull(),
            Some(timeout) => consumer.pull_timeout(timeout),
        };
        let (batch, status) = with_status(received.map_err(|error| engine.locate(error))?);
        if let Some(batch) = batch {
            output.result = batch;
            *result = ringmill_span::of(&output.result);
        }
        Ok(status)
    })
}

/// Output side. Lends the next slot's results where they lie, or returns RINGMILL_PENDING or RINGMILL_END and an
/// empty span. `ends_batch`, unless it is null, is told whether they are the last of their batch.
/// After RINGMILL_OK the side takes no call but ringmill_release().
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_read(
    engine: Handle,
    timeout_us: i64,
    result: Option<&mut MaybeUninit<ringmill_span>>,
    ends_batch: Option<&mut MaybeUninit<bool>>,
) -> ringmill_status {
    guarded(|| {
        let ends_batch = ends_batch.map(|place| place.write(false));
        let result = initialised(result, "result", ringmill_span::of(&[]))?;
        let engine = engine.get()?;
        let read = |output: &'static mut Output| {
            let consumer = output.consumer.as_mut().ok_or_else(abandoned)?;
            let received = match timeout(timeout_us) {
                None => consumer.read().map(|chunk| chunk.map_or(Received::End, Received::Ready)),
                Some(Duration::ZERO) => consumer.try_read(),
                Some(timeout) => consumer.read_timeout(timeout),
            };
            let (chunk, status) = with_status(received.map_err(|error| engine.locate(error))?);
            if let Some(chunk) = &chunk {
                *result = ringmill_span::of(chunk);
                if let Some(ends_batch) = ends_batch {
                    *ends_batch = chunk.ends_batch();
                }
            }
            Ok((chunk, status))
        };
        let output = engine.stream()?.output.enter()?;
        // SAFETY: Only the chunk borrows from the consumer, and the stream is boxed.
        unsafe { output.lend(read) }
    })
}

/// Output side. Gives back the slot that ringmill_read() lent, so that it can be filled again.
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_release(engine: Handle) -> ringmill_status {
    guarded(|| engine.get()?.stream()?.output.settle(give_back))
}

/// Output side. Says that no more results will be taken. From then on the input side returns RINGMILL_ERROR_CLOSED
/// in place of waiting for room, even in a call that is waiting already.
#[unsafe(no_mangle)]
pub extern "C" fn ringmill_abandon(engine: Handle) -> ringmill_status {
    guarded(|| {
        engine.get()?.stream()?.output.enter()?.consumer = None;
        Ok(RINGMILL_OK)
    })
}

#[inline]
fn give_back<Loan>(loan: &mut Option<Loan>) -> Result {
    *loan = None;
    Ok(RINGMILL_OK)
}

#[inline]
fn with_status<T>(received: Received<T>) -> (Option<T>, ringmill_status) {
    match received {
        Received::Ready(result) => (Some(result), RINGMILL_OK),
        Received::Pending => (None, RINGMILL_PENDING),
        Received::End => (None, RINGMILL_END),
    }
}
