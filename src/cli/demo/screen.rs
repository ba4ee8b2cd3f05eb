//! The whole terminal, in raw mode, until this is dropped.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::style::{Print, ResetColor};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute, queue};
use signal_hook::consts::TERM_SIGNALS;

pub enum Key {
    Flip,
    Quit,
}

pub struct Screen {
    /// Raised by a signal that would otherwise end the process with the terminal still raw.
    is_ending: Arc<AtomicBool>,
}

fn restore() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        let _ =
            execute!(io::stdout(), ResetColor, terminal::EnableLineWrap, cursor::Show, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

impl Screen {
    /// Whether there is someone to watch and to press keys.
    pub fn is_possible() -> bool {
        io::stdout().is_terminal()
            && io::stdin().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    pub fn open() -> io::Result<Self> {
        let screen = Self { is_ending: Arc::default() };
        for &signal in TERM_SIGNALS {
            signal_hook::flag::register(signal, screen.is_ending.clone())?;
        }
        // A panic's message would vanish with the alternate screen.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::DisableLineWrap, cursor::Hide)?;
        Ok(screen)
    }

    /// Columns and lines. A serial line may report none.
    pub fn size(&self) -> (usize, usize) {
        let (columns, lines) = terminal::size().ok().filter(|size| size.0 > 0 && size.1 > 0).unwrap_or((80, 24));
        (columns.into(), lines.into())
    }

    /// The next key that means something, if one has been pressed.
    pub fn key(&mut self) -> io::Result<Option<Key>> {
        while !self.is_ending.load(Relaxed) {
            if !event::poll(Duration::ZERO)? {
                return Ok(None);
            }
            let Event::Key(key) = event::read()? else { continue };
            match key.code {
                _ if key.kind != KeyEventKind::Press => {}
                KeyCode::Char('m' | 'M' | ' ') => return Ok(Some(Key::Flip)),
                KeyCode::Char('q' | 'Q') | KeyCode::Esc => break,
                KeyCode::Char('c' | 'd') if key.modifiers.contains(KeyModifiers::CONTROL) => break,
                _ => {}
            }
        }
        Ok(Some(Key::Quit))
    }

    /// Replaces the screen's lines, in one write so that it does not flicker.
    pub fn draw(&mut self, lines: &[String]) -> io::Result<()> {
        let mut frame = Vec::new();
        queue!(frame, terminal::BeginSynchronizedUpdate)?;
        for (row, line) in (0..).zip(lines) {
            queue!(frame, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine), Print(line), ResetColor)?;
        }
        queue!(frame, terminal::EndSynchronizedUpdate)?;
        let mut output = io::stdout().lock();
        output.write_all(&frame).and_then(|()| output.flush())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}
