// A GNU Radio block that runs a Ringmill pipeline file.

#ifndef GR_RINGMILL_PIPELINE_H
#define GR_RINGMILL_PIPELINE_H

#include <gnuradio/block.h>
#include <ringmill.h>

#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

namespace gr::ringmill {

// It has a port for each source and each output, and an item is a record. Tags are not passed on.
class pipeline : public gr::block {
 public:
  // The type of a sample, the channels and the rate, as in `ringmill_shape`.
  using shape = std::tuple<std::string, size_t, double>;

  // Throws std::runtime_error with Ringmill's message.
  static std::shared_ptr<pipeline> make(const std::string &path, const std::vector<shape> &sources,
                                        const std::vector<std::string> &options = {});
  pipeline(std::string path, std::vector<shape> sources, std::vector<std::string> options);

  // These may be called while the flowgraph runs.
  void set_mode(const std::string &mode);
  void retune(const std::string &stage, const std::string &toml);
  // Why the last run ended early, or "" if it did not.
  std::string error() const;

  bool start() override;
  void forecast(int noutput_items, gr_vector_int &required) override;
  int general_work(int noutput_items, gr_vector_int &available, gr_vector_const_void_star &inputs,
                   gr_vector_void_star &outputs) override;

 private:
  struct source {
    size_t record_bytes;
    size_t step_records;
    uint64_t taken = 0;
    bool has_ended = false;

    double steps_after(uint64_t more) const { return static_cast<double>(taken + more) / step_records; }
  };

  void open();
  void fail(const std::runtime_error &cause);
  // The source that is furthest behind in time, or -1 if all have ended.
  int lagging_source() const;
  bool is_exhausted(int port);
  bool has_results() const;
  void take(const gr_vector_int &available, const gr_vector_const_void_star &inputs);
  void finish();
  void give(int room, gr_vector_void_star &outputs);

  const std::string d_path;
  const std::vector<shape> d_shapes;
  const std::vector<std::string> d_options;
  // Guards the engine's address, and the error, against threads other than the scheduler's.
  mutable std::mutex d_mutex;
  std::unique_ptr<ringmill_engine, decltype(&ringmill_close)> d_engine{nullptr, ringmill_close};
  std::string d_error;
  std::vector<source> d_sources;
  std::vector<size_t> d_output_bytes;
  // What the ports have had no room for. It lies in the engine, so no batch is sent until it has gone.
  std::vector<ringmill_span> d_results;
  // Whether the engine will give no more, and whether the scheduler has then been told so.
  bool d_is_finished = false;
  bool d_has_ended = false;
};

}  // namespace gr::ringmill

#endif
