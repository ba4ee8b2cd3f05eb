//! `UNION ALL`, in an order that does not depend on which side is ahead.

use super::{Backlog, Clock, Context, END, Lag, Outlet, Room, Step, StepPlan, rows};
use crate::Result;
use crate::engine::stored::{Decoder, Encoder};
use crate::table::Type;
use crate::table::program::{Data, Vector};

/// Its operands, and its results, are a time and then the columns. It carries nothing.
pub struct UnionPlan {
    /// That of each side's time, if all have one. The time that comes out is then the moment. Else it is the side's
    /// number, and each side waits for the end of those before it.
    pub lags: Option<Vec<Lag>>,
}

impl StepPlan for UnionPlan {
    fn describe(&self) -> String {
        let order = if self.lags.is_some() { "in the order of time" } else { "one side after another" };
        format!("UNION ALL, {order}, on the host")
    }

    fn start(&self, context: &Context) -> Result<Box<dyn Step>> {
        let remedy = if self.lags.is_some() { "use less lateness" } else { "give every source a `time`" };
        Ok(Box::new(Union {
            lags: self.lags.clone(),
            types: context.inputs[0].clone(),
            waiting: context.inputs.iter().map(|types| Backlog::new(types, 0)).collect(),
            room: Room::new("UNION ALL", remedy, context.max_groups),
        }))
    }
}

struct Union {
    lags: Option<Vec<Lag>>,
    types: Vec<Type>,
    waiting: Vec<Backlog>,
    room: Room,
}

impl Step for Union {
    fn push(&mut self, side: usize, mut columns: Vec<Vector>, _: &mut dyn Outlet) -> Result<()> {
        if let Some(lags) = &self.lags {
            let moment =
                |&time: &i64| (Clock::from(time) + lags[side].most).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
            columns[0] = Data::Int(columns[0].ints().iter().map(moment).collect()).into();
        }
        let count = columns[0].len();
        let bytes = rows::bytes(&columns);
        self.waiting[side].push(columns);
        self.room.count(self.held(), count, bytes)
    }

    fn advance(&mut self, clocks: &[Clock], out: &mut dyn Outlet) -> Result<()> {
        let below = match self.lags {
            Some(_) => clocks.iter().copied().fold(END, Clock::min),
            None => clocks.iter().take_while(|&&clock| clock == END).count() as Clock + 1,
        };
        let mut due = rows::empty(&self.types);
        for columns in self.waiting.iter_mut().filter_map(|backlog| backlog.release(below)) {
            rows::append(&mut due, &columns, 0..columns[0].len());
        }
        rows::give_in_pieces(rows::sorted_by(due, 0), out)
    }

    fn next_due(&self) -> Option<Clock> {
        self.lags.as_ref()?;
        self.waiting.iter().filter_map(Backlog::earliest).min().map(|moment| Clock::from(moment) + 1)
    }

    fn held(&self) -> usize {
        self.waiting.iter().map(Backlog::len).sum()
    }

    fn require_room_to_save(&self) -> Result<()> {
        self.room.require_room_to_save(self.held())
    }

    fn save(&self, encoder: &mut Encoder) {
        self.waiting.iter().for_each(|backlog| backlog.save(encoder));
    }

    fn load(&mut self, decoder: &mut Decoder) -> Result<()> {
        self.waiting.iter_mut().try_for_each(|backlog| backlog.load(decoder))
    }
}
