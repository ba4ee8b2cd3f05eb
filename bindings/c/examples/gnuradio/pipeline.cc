#include "pipeline.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/io_signature.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace gr::ringmill {

static void check(ringmill_status status) {
  if (status < 0) throw std::runtime_error(ringmill_last_error());
}

std::shared_ptr<pipeline> pipeline::make(const std::string &path, const std::vector<shape> &sources,
                                         const std::vector<std::string> &options) {
  return gnuradio::make_block_sptr<pipeline>(path, sources, options);
}

pipeline::pipeline(std::string path, std::vector<shape> sources, std::vector<std::string> options)
    : gr::block("ringmill", io_signature::make(0, 0, 0), io_signature::make(0, 0, 0)),
      d_path(std::move(path)),
      d_shapes(std::move(sources)),
      d_options(std::move(options)) {
  open();
  std::vector<int> inputs;
  for (const source &each : d_sources) inputs.push_back(each.record_bytes);
  const std::vector<int> outputs(d_output_bytes.begin(), d_output_bytes.end());
  set_input_signature(io_signature::makev(inputs.size(), inputs.size(), inputs));
  set_output_signature(io_signature::makev(outputs.size(), outputs.size(), outputs));
  set_tag_propagation_policy(TPP_DONT);
}

void pipeline::open() {
  std::vector<ringmill_shape> shapes;
  for (const auto &[element, channels, rate] : d_shapes) shapes.push_back({element.c_str(), channels, rate});
  std::vector<const char *> options;
  for (const std::string &option : d_options) options.push_back(option.c_str());
  options.push_back(nullptr);
  ringmill_engine *engine;
  check(ringmill_open_file(d_path.c_str(), shapes.data(), shapes.size(), options.data(), &engine));
  {
    const std::lock_guard lock(d_mutex);
    d_engine.reset(engine);
    d_error.clear();
  }

  ringmill_info info;
  check(ringmill_get_info(engine, &info, sizeof info));
  d_logger->info("runs on {}, because {}", info.adapter, info.backend_reason);
  if (*info.notes) d_logger->warn("{}", info.notes);
  ringmill_port port;
  std::vector<size_t> output_bytes;
  for (size_t i = 0; i < info.output_count; i++) {
    check(ringmill_get_output(engine, i, &port, sizeof port));
    output_bytes.push_back(port.record_bytes);
  }
  std::vector<source> sources;
  for (size_t i = 0; i < info.source_count; i++) {
    check(ringmill_get_source(engine, i, &port, sizeof port));
    sources.push_back({port.record_bytes, port.step_records});
  }
  const auto same_size = [](const source &a, const source &b) { return a.record_bytes == b.record_bytes; };
  const bool fits_ports = output_bytes == d_output_bytes &&
                          std::equal(sources.begin(), sources.end(), d_sources.begin(), d_sources.end(), same_size);
  if (d_has_ended && !fits_ports) throw std::runtime_error(d_path + " now has other ports: make the block again");
  d_sources = sources;
  d_output_bytes = output_bytes;
  d_results.assign(info.output_count, {});
  d_is_finished = false;
  d_has_ended = false;
}

void pipeline::set_mode(const std::string &mode) {
  const std::lock_guard lock(d_mutex);
  check(ringmill_set_mode(d_engine.get(), mode.c_str()));
}

void pipeline::retune(const std::string &stage, const std::string &toml) {
  const std::lock_guard lock(d_mutex);
  check(ringmill_retune(d_engine.get(), stage.c_str(), toml.c_str()));
}

std::string pipeline::error() const {
  const std::lock_guard lock(d_mutex);
  return d_error;
}

// A flowgraph that was only stopped or locked goes on with its stream. One that ran to its end begins another.
bool pipeline::start() {
  if (d_has_ended) {
    try {
      open();
    } catch (const std::runtime_error &cause) {
      fail(cause);
    }
  }
  return gr::block::start();
}

int pipeline::lagging_source() const {
  const auto is_behind = [](const source &a, const source &b) {
    return std::pair(a.has_ended, a.steps_after(0)) < std::pair(b.has_ended, b.steps_after(0));
  };
  const auto lagging = std::min_element(d_sources.begin(), d_sources.end(), is_behind);
  return lagging->has_ended ? -1 : lagging - d_sources.begin();
}

bool pipeline::is_exhausted(int port) {
  const buffer_reader_sptr reader = detail()->input(port);
  const gr::thread::scoped_lock lock(*reader->mutex());
  return reader->done() && reader->items_available() == 0;
}

bool pipeline::has_results() const {
  return std::any_of(d_results.begin(), d_results.end(), [](ringmill_span result) { return result.bytes > 0; });
}

// The scheduler ends a block that asks for input which will never come, so this one then asks for none.
void pipeline::forecast(int, gr_vector_int &required) {
  std::fill(required.begin(), required.end(), 0);
  const int lagging = lagging_source();
  if (!has_results() && !d_is_finished && lagging >= 0 && !is_exhausted(lagging)) required[lagging] = 1;
}

int pipeline::general_work(int noutput_items, gr_vector_int &available, gr_vector_const_void_star &inputs,
                           gr_vector_void_star &outputs) {
  if (!has_results()) {
    if (d_is_finished) {
      d_has_ended = true;
      return WORK_DONE;
    }
    try {
      take(available, inputs);
    } catch (const std::runtime_error &cause) {
      fail(cause);
    }
  }
  give(noutput_items, outputs);
  return WORK_CALLED_PRODUCE;
}

// An exception would end only this block's thread, and leave the rest of the flowgraph waiting.
void pipeline::fail(const std::runtime_error &cause) {
  d_logger->error("{}", cause.what());
  d_is_finished = true;
  const std::lock_guard lock(d_mutex);
  d_error = cause.what();
}

// Takes all that the lagging source has, and the others up to the same time, so that none piles up in the engine.
void pipeline::take(const gr_vector_int &available, const gr_vector_const_void_star &inputs) {
  const int lagging = lagging_source();
  if (lagging < 0) return finish();
  if (is_exhausted(lagging)) {
    d_sources[lagging].has_ended = true;
    return check(ringmill_end_source(d_engine.get(), lagging));
  }
  const double until = d_sources[lagging].steps_after(available[lagging]);
  std::vector<ringmill_span> batches;
  for (size_t i = 0; i < d_sources.size(); i++) {
    const double due = std::ceil(until * d_sources[i].step_records) - d_sources[i].taken;
    const size_t records = std::clamp<double>(due, 0, available[i]);
    batches.push_back({inputs[i], records * d_sources[i].record_bytes});
  }
  check(ringmill_process_graph(d_engine.get(), batches.data(), batches.size(), d_results.data(), d_results.size()));
  for (size_t i = 0; i < d_sources.size(); i++) {
    const size_t records = batches[i].bytes / d_sources[i].record_bytes;
    d_sources[i].taken += records;
    consume(i, records);
  }
}

void pipeline::finish() {
  d_is_finished = true;
  check(ringmill_finish_graph(d_engine.get(), d_results.data(), d_results.size()));
  for (size_t i = 0; i < d_sources.size(); i++) {
    ringmill_port port;
    check(ringmill_get_source(d_engine.get(), i, &port, sizeof port));
    if (port.unused_records == 0) continue;
    d_logger->warn("the last {} records of {} were not used, because another source ended", port.unused_records,
                   port.name);
  }
}

void pipeline::give(int room, gr_vector_void_star &outputs) {
  for (size_t i = 0; i < d_results.size(); i++) {
    ringmill_span &result = d_results[i];
    const size_t bytes = std::min(result.bytes, room * d_output_bytes[i]);
    if (bytes == 0) continue;
    std::memcpy(outputs[i], result.data, bytes);
    result = {static_cast<const char *>(result.data) + bytes, result.bytes - bytes};
    produce(i, bytes / d_output_bytes[i]);
  }
}

}  // namespace gr::ringmill
