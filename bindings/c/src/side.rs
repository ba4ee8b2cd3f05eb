//! Checks at run time what Rust's borrows check at compile time: that one call at a time uses a side of an engine.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::status::{Failure, RINGMILL_ERROR_INTERNAL, Result};

const FREE: u8 = 0;
const IN_USE: u8 = 1;
const LENT: u8 = 2;
const BROKEN: u8 = 3;

/// What a side's messages say.
pub struct Words {
    pub name: &'static str,
    pub is_lent: &'static str,
    pub is_not_lent: &'static str,
}

/// An `Owner`, and perhaps a `Loan` that borrows from it between two calls. No two sides share a cache line.
#[repr(align(128))]
pub struct Side<Owner, Loan = ()> {
    state: AtomicU8,
    words: &'static Words,
    /// Comes first, so that it is dropped before what it borrows.
    loan: UnsafeCell<Option<Loan>>,
    owner: UnsafeCell<Owner>,
}

impl<Owner, Loan> Side<Owner, Loan> {
    pub fn new(owner: Owner, words: &'static Words) -> Self {
        Self { state: AtomicU8::new(FREE), words, loan: None.into(), owner: owner.into() }
    }

    #[inline]
    pub fn enter(&self) -> Result<Turn<'_, Owner, Loan>> {
        match self.state.compare_exchange(FREE, IN_USE, Acquire, Relaxed) {
            Ok(_) => Ok(Turn(self)),
            Err(state) => Err(self.refusal(state)),
        }
    }

    /// Lets `settle` end the loan, by taking it. If it does not, the loan stands.
    #[inline]
    pub fn settle<T>(&self, settle: impl FnOnce(&mut Option<Loan>) -> Result<T>) -> Result<T> {
        // An exchange would wait for the caller's writes to the slot, which is a trip between cores. So this cannot
        // refuse two threads that end one loan in the same instant, which the header forbids.
        let state = self.state.load(Acquire);
        if state != LENT {
            return Err(self.refusal(state));
        }
        self.state.store(IN_USE, Relaxed);
        let turn = Turn(self);
        // SAFETY: This call has the turn, and the loan is in a cell of its own.
        let loan = unsafe { &mut *self.loan.get() };
        let outcome = settle(loan);
        if loan.is_some() {
            turn.end_as_lent();
        }
        outcome
    }

    /// Refuses if a call is under way.
    pub fn check_idle(&self) -> Result<()> {
        match self.state.load(Acquire) {
            IN_USE => Err(self.refusal(IN_USE)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn refusal(&self, state: u8) -> Failure {
        let Words { name, is_lent, is_not_lent } = self.words;
        match state {
            FREE => Failure::usage(*is_not_lent),
            LENT => Failure::usage(*is_lent),
            IN_USE => Failure::usage(format!("another thread is using {name}: wait until its call has returned")),
            _ => Failure::new(RINGMILL_ERROR_INTERNAL, format!("an earlier call on {name} panicked: close the engine")),
        }
    }
}

/// One call's sole use of a side.
pub struct Turn<'a, Owner, Loan>(&'a Side<Owner, Loan>);

impl<Owner: 'static, Loan> Turn<'_, Owner, Loan> {
    /// Keeps the loan that `lend` makes, if it makes one. The side then refuses everything but [`Side::settle`].
    ///
    /// # Safety
    /// `lend` keeps what it borrows from the owner nowhere but in the loan, and the side never moves afterwards.
    #[inline]
    pub unsafe fn lend<T>(self, lend: impl FnOnce(&'static mut Owner) -> Result<(Option<Loan>, T)>) -> Result<T> {
        // SAFETY: Nothing else reaches the owner until the loan has been dropped.
        let (loan, answer) = lend(unsafe { &mut *self.0.owner.get() })?;
        if loan.is_some() {
            // SAFETY: This call has the turn.
            unsafe { *self.0.loan.get() = loan };
            self.end_as_lent();
        }
        Ok(answer)
    }
}

impl<Owner, Loan> Turn<'_, Owner, Loan> {
    #[inline]
    fn end_as_lent(self) {
        let side = self.0;
        std::mem::forget(self);
        side.state.store(LENT, Release);
    }
}

impl<Owner, Loan> Deref for Turn<'_, Owner, Loan> {
    type Target = Owner;

    #[inline]
    fn deref(&self) -> &Owner {
        // SAFETY: There is one turn at a time, and `enter` gives none during a loan.
        unsafe { &*self.0.owner.get() }
    }
}

impl<Owner, Loan> DerefMut for Turn<'_, Owner, Loan> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Owner {
        // SAFETY: As in `deref`.
        unsafe { &mut *self.0.owner.get() }
    }
}

impl<Owner, Loan> Drop for Turn<'_, Owner, Loan> {
    #[inline]
    fn drop(&mut self) {
        self.0.state.store(if std::thread::panicking() { BROKEN } else { FREE }, Release);
    }
}
