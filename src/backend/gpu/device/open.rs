//! Opens a device, or borrows an application's, and measures its loop limit.

use std::sync::{Arc, PoisonError};

use wgpu::Features;

use super::context::{Gpu, MAPPING_FEATURES};
use super::instance::{self, DeviceOwner};
use super::plan::Hardware;
use super::{extensions, loop_limit, multiprocessors};
use crate::error::error;
use crate::{GpuKind, Result};

impl Gpu {
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        Self::open_by(adapter, |wanted| extensions::request_device(adapter, wanted))
    }

    /// Opens the adapter with the plan of another kind of GPU. Also gives a note, if it lowers any of that plan's limits.
    pub fn open_like(adapter: &wgpu::Adapter, kind: GpuKind) -> Result<(Self, Option<String>)> {
        let hardware = Hardware::of(&adapter.get_info(), adapter.features(), &adapter.limits());
        let mut gpu = Self::open_by(adapter, |mut wanted| {
            hardware.plan_like(kind).capacity.lower(&mut wanted.required_limits);
            extensions::request_device(adapter, wanted)
        })?;
        // Only the open device tells its multiprocessors, on which its limits do not depend.
        let plan = Hardware { multiprocessors: multiprocessors::count(&gpu.device), ..hardware }.plan_like(kind);
        gpu.tuning = plan.tuning;
        gpu.shortcuts = plan.shortcuts;
        gpu.subgroup = plan.subgroup;
        let mut lowered = plan.lowered;
        lowered.extend(gpu.loop_limit.map(|limit| format!("at most {limit} loop iterations in a dispatch")));
        let note = format!("the plan for `{kind}` takes this adapter's lower limits: {}", lowered.join("; "));
        Ok((gpu, (!lowered.is_empty()).then_some(note)))
    }

    /// `request` makes the device, and may ask for more than the engine needs.
    pub fn open_by(
        adapter: &wgpu::Adapter,
        request: impl FnOnce(
            wgpu::DeviceDescriptor,
        ) -> Result<(wgpu::Device, wgpu::Queue), Box<dyn std::error::Error + Send + Sync>>,
    ) -> Result<Self> {
        let info = adapter.get_info();
        super::dx12::require_dxc(&info.name, info.backend, adapter.features())?;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: Features::IMMEDIATES
                | (adapter.features()
                    & (MAPPING_FEATURES | Features::SHADER_F64 | Features::SHADER_INT64 | Features::SUBGROUP)),
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let locked = instance::lock();
        let requested = request(descriptor);
        drop(locked);
        let (device, queue) = requested.map_err(|cause| {
            error!(Device, "cannot open {}: {cause}. Choose another adapter, or the CPU back end", info.name)
                .caused_by(cause)
        })?;

        let owner = Arc::new(DeviceOwner::new(&device, &queue));
        let gpu = Self::around(device, queue, Some(owner));
        let reported = gpu.reported.clone();
        let report = move |message: String| {
            reported.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(message);
        };
        let report_loss = report.clone();
        gpu.device.set_device_lost_callback(move |_, message| report_loss(format!("the device was lost: {message}")));
        #[cfg(test)]
        let watcher = instance::watch::DropWatcher;
        gpu.device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            #[cfg(test)]
            let _kept = &watcher;
            report(error.to_string())
        }));
        gpu.with_loop_limit()
    }

    #[cfg(feature = "wgpu")]
    pub fn borrow(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        Self::around(device.clone(), queue.clone(), None).with_loop_limit()
    }

    fn with_loop_limit(mut self) -> Result<Self> {
        self.loop_limit = loop_limit::detect(&self)?;
        Ok(self)
    }
}
