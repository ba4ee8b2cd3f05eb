// The `scale` workload (x*2+1 over u32) in hand-written CUDA, as a peer for `ringmill bench` on NVIDIA GPUs.
//
//   nvcc -O3 -std=c++17 -arch=native -o cuda-peer benches/cuda_peer.cu
//   ./cuda-peer RESULTS.json [SECONDS_PER_RUN [BATCH_BYTES]]
//
// The JSON is that of `ringmill bench --json`, and a latency means the same: from before a batch is copied into
// pinned memory until its result has been copied out. Every kernel ends by itself.

#include <cuda_runtime.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned kThreads = 256;
// Resident blocks, few enough to run at once on any GPU, and the bytes that earn a batch one more.
constexpr unsigned kMaxBlocks = 16;
constexpr size_t kBytesPerBlock = 16 << 10;
// Words between two blocks' flags, so that each has a 128-byte line.
constexpr unsigned kFlagStride = 32;
constexpr unsigned kStop = 0xffffffffu;
// A lease lasts about as long as one of Ringmill's.
constexpr unsigned long long kLeaseNanoseconds = 20'000'000;
// The host asks whether the lease has ended only after some tens of microseconds, and gives up after seconds.
constexpr unsigned kPollsPerQuery = 1u << 16;
constexpr unsigned kMaxPolls = 0xffffffffu;
constexpr int kRepeats = 5;
constexpr unsigned kRotation = 5;
constexpr size_t kMinBatches = 4;

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "error: CUDA failed: %s\n", cudaGetErrorString(status));
    std::exit(1);
  }
}

__device__ uint4 scale(uint4 x) { return make_uint4(x.x * 2 + 1, x.y * 2 + 1, x.z * 2 + 1, x.w * 2 + 1); }

// The host rewrites these addresses while the kernel runs, so neither side of the copy may be cached.
__device__ void scale_all(const uint4* input, uint4* output, size_t vectors) {
  const size_t stride = static_cast<size_t>(gridDim.x) * blockDim.x;
  for (size_t i = static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x; i < vectors; i += stride) {
    __stwt(output + i, scale(__ldcv(input + i)));
  }
}

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void once(const uint4* input, uint4* output, size_t vectors) { scale_all(input, output, vectors); }

// Each block polls the doorbell, does its share of a batch and reports in a flag of its own.
__global__ void resident(const uint4* input, uint4* output, size_t vectors, const volatile unsigned* doorbell,
                         volatile unsigned* done) {
  __shared__ unsigned news;
  const unsigned long long end = nanoseconds() + kLeaseNanoseconds;
  unsigned served = threadIdx.x == 0 ? done[blockIdx.x * kFlagStride] : 0;
  for (;;) {
    if (threadIdx.x == 0) {
      unsigned seen = served;
      while (seen == served) {
        seen = nanoseconds() < end ? *doorbell : kStop;
      }
      news = served = seen;
    }
    __syncthreads();
    if (news == kStop) {
      return;
    }
    scale_all(input, output, vectors);
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) {
      done[blockIdx.x * kFlagStride] = served;
    }
  }
}

template <typename T>
T* pinned(size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
  return static_cast<T*>(std::memset(memory, 0, bytes));
}

// One batch size's pinned buffers, and the ways of getting the kernel to run on them.
class Rig {
 public:
  explicit Rig(size_t bytes)
      : bytes_(bytes),
        vectors_(bytes / sizeof(uint4)),
        resident_blocks_(static_cast<unsigned>(std::clamp<size_t>(bytes / kBytesPerBlock, 1, kMaxBlocks))),
        input_(pinned<uint4>(bytes)),
        output_(pinned<uint4>(bytes)),
        doorbell_(pinned<unsigned>(sizeof(unsigned))),
        done_(pinned<unsigned>(kMaxBlocks * kFlagStride * sizeof(unsigned))) {
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    check(cudaStreamCreateWithFlags(&return_stream_, cudaStreamNonBlocking));
    check(cudaMalloc(&on_device_, 2 * bytes));
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    enqueue();
    check(cudaStreamEndCapture(stream_, &graph));
    check(cudaGraphInstantiateWithFlags(&replay_, graph, 0));
    check(cudaGraphDestroy(graph));
  }

  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  ~Rig() {
    cudaGraphExecDestroy(replay_);
    cudaStreamDestroy(stream_);
    cudaStreamDestroy(return_stream_);
    cudaFree(on_device_);
    cudaFreeHost(input_);
    cudaFreeHost(output_);
    cudaFreeHost(const_cast<unsigned*>(doorbell_));
    cudaFreeHost(const_cast<unsigned*>(done_));
  }

  void write(const std::vector<uint32_t>& batch) { std::memcpy(input_, batch.data(), bytes_); }
  void read(std::vector<uint32_t>& result) const { std::memcpy(result.data(), output_, bytes_); }

  // Each of these processes what was written, and returns the number of launches that it took.
  unsigned launch() {
    enqueue();
    check(cudaStreamSynchronize(stream_));
    return 1;
  }

  unsigned replay() {
    check(cudaGraphLaunch(replay_, stream_));
    check(cudaStreamSynchronize(stream_));
    return 1;
  }

  unsigned ring() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    *doorbell_ = ++rung_;

    unsigned launches = 0;
    for (unsigned block = 0, polls = 1; block < resident_blocks_; polls++) {
      if (done_[block * kFlagStride] == rung_) {
        block++;
      } else if (polls % kPollsPerQuery == 0 && cudaStreamQuery(stream_) == cudaSuccess) {
        resident<<<resident_blocks_, kThreads, 0, stream_>>>(input_, output_, vectors_, doorbell_, done_);
        launches++;
      } else if (polls == kMaxPolls) {
        check(cudaErrorLaunchTimeout);
      }
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return launches;
  }

  void end_lease() {
    *doorbell_ = kStop;
    check(cudaStreamSynchronize(stream_));
  }

  // Copies in both directions at once. What comes back is what the last call sent.
  unsigned copy() {
    check(cudaMemcpyAsync(output_, on_device_ + half_ * bytes_, bytes_, cudaMemcpyDeviceToHost, return_stream_));
    half_ ^= 1;
    check(cudaMemcpyAsync(on_device_ + half_ * bytes_, input_, bytes_, cudaMemcpyHostToDevice, stream_));
    check(cudaStreamSynchronize(return_stream_));
    check(cudaStreamSynchronize(stream_));
    return 0;
  }

 private:
  void enqueue() {
    const auto blocks = static_cast<unsigned>(std::min<size_t>((vectors_ + kThreads - 1) / kThreads, 1024));
    once<<<blocks, kThreads, 0, stream_>>>(input_, output_, vectors_);
  }

  size_t bytes_, vectors_;
  unsigned resident_blocks_, rung_ = 0, half_ = 0;
  uint4 *input_, *output_;
  volatile unsigned *doorbell_, *done_;
  char* on_device_ = nullptr;
  cudaStream_t stream_ = nullptr, return_stream_ = nullptr;
  cudaGraphExec_t replay_ = nullptr;
};

struct Run {
  const char* mode;
  unsigned (Rig::*process)();
  std::vector<double> latencies = {}, medians = {};
  unsigned long long launches = 0;
  bool verified = true;
};

double quantile(std::vector<double> values, double share) {
  const auto at = values.begin() + static_cast<long>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

// One repeat, after a warm-up of a fifth of its time. Results are checked while no clock is running.
void take_turn(Rig& rig, Run& run, const std::vector<std::vector<uint32_t>>& batches, double seconds) {
  // The copy baseline is the bus alone: no kernel, and no copy between the user's memory and the pinned.
  const bool bus_only = run.process == &Rig::copy;
  std::vector<uint32_t> result(batches[0].size());
  std::vector<double> latencies;
  const auto began = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - began).count(); };
  for (size_t index = 0; elapsed() < 1.2 * seconds || latencies.size() < kMinBatches; index++) {
    const auto& batch = batches[index % kRotation];
    const auto start = Clock::now();
    rig.write(batch);
    const auto written = bus_only ? Clock::now() : start;
    const unsigned launches = (rig.*run.process)();
    const auto processed = bus_only ? Clock::now() : written;
    rig.read(result);
    const auto latency = bus_only ? processed - written : Clock::now() - start;
    if (index == 0 || elapsed() < 0.2 * seconds) {
      continue;
    }
    latencies.push_back(std::chrono::duration<double, std::nano>(latency).count());
    run.launches += launches;
    const auto is_scaled = [](uint32_t x, uint32_t y) { return y == x * 2 + 1; };
    run.verified &= bus_only ? result == batches[(index - 1) % kRotation]
                             : std::equal(batch.begin(), batch.end(), result.begin(), is_scaled);
  }
  rig.end_lease();
  run.medians.push_back(quantile(latencies, 0.5));
  run.latencies.insert(run.latencies.end(), latencies.begin(), latencies.end());
}

std::string to_json(const Run& run, size_t bytes) {
  const auto count = static_cast<double>(run.latencies.size());
  const auto whole = [](double value) { return std::to_string(static_cast<unsigned long long>(value)); };
  // As in Ringmill, a percentile needs ten samples beyond it.
  const auto percentile = [&](double share) {
    return count * (1 - share) > 9.999 ? whole(quantile(run.latencies, share)) : "null";
  };
  double total = 0;
  for (const double latency : run.latencies) {
    total += latency / 1e9;
  }
  const bool bus_only = run.process == &Rig::copy;
  return std::string("{\"workload\": \"") + (bus_only ? "copy" : "scale") + "\", \"mode\": \"" + run.mode +
         "\", \"memory\": \"host\", \"lanes\": 1, \"load\": \"closed\", \"batch_bytes\": " + std::to_string(bytes) +
         ", \"repeats\": " + std::to_string(kRepeats) + ", \"batches\": " + whole(count) +
         ", \"launches\": " + std::to_string(run.launches) + ", \"verified\": " + (run.verified ? "true" : "false") +
         ", \"bytes_per_second\": " + whole(count * static_cast<double>(bytes) / total) + ", \"p50_interval_ns\": [" +
         whole(quantile(run.medians, 0)) + ", " + whole(quantile(run.medians, 1)) +
         "], \"latency_ns\": {\"p50\": " + percentile(0.5) + ", \"p90\": " + percentile(0.9) +
         ", \"p99\": " + percentile(0.99) + ", \"p999\": " + percentile(0.999) +
         ", \"max\": " + whole(quantile(run.latencies, 1)) + "}}";
}

}  // namespace

int main(int count, char** arguments) {
  const double seconds = count > 2 ? std::atof(arguments[2]) : 0.4;
  std::vector<size_t> sizes = {64, 1 << 10, 16 << 10, 256 << 10, 1 << 20, 16 << 20};
  if (count > 3) {
    sizes = {std::strtoul(arguments[3], nullptr, 10)};
  }
  if (count < 2 || count > 4 || !(seconds > 0) || sizes[0] == 0 || sizes[0] % sizeof(uint4) != 0) {
    std::fprintf(stderr, "usage: cuda-peer RESULTS.json [SECONDS_PER_RUN [BATCH_BYTES]]\n");
    return 2;
  }
  cudaDeviceProp device{};
  int driver = 0;
  check(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceMapHost));
  check(cudaGetDeviceProperties(&device, 0));
  check(cudaDriverGetVersion(&driver));
  std::FILE* file = std::fopen(arguments[1], "w");
  if (file == nullptr) {
    std::perror(arguments[1]);
    return 1;
  }
  std::fprintf(file, "{\"format\": 1, \"device\": {\"name\": \"%s\", \"backend\": \"cuda\", ", device.name);
  std::fprintf(file, "\"software\": false, \"driver\": \"CUDA %d.%d\"},\n \"runs\": [", driver / 1000,
               driver % 1000 / 10);

  bool verified = true;
  const char* separator = "";
  for (const size_t bytes : sizes) {
    std::vector<std::vector<uint32_t>> batches(kRotation, std::vector<uint32_t>(bytes / sizeof(uint32_t)));
    uint32_t seed = 1;
    for (auto& batch : batches) {
      std::generate(batch.begin(), batch.end(), [&] { return seed = seed * 1664525u + 1013904223u; });
    }
    Rig rig(bytes);
    std::vector<Run> runs = {
        {"persistent", &Rig::ring}, {"per-batch", &Rig::launch}, {"replay", &Rig::replay}, {"pinned-copy", &Rig::copy}};
    for (size_t turn = 0; turn < kRepeats * runs.size(); turn++) {
      take_turn(rig, runs[(turn + turn / runs.size()) % runs.size()], batches, seconds / kRepeats);
    }
    for (const Run& run : runs) {
      std::fprintf(file, "%s\n  %s", separator, to_json(run, bytes).c_str());
      std::printf("%9zu B  %-11s  p50 %10.2f us%s\n", bytes, run.mode, quantile(run.latencies, 0.5) / 1e3,
                  run.verified ? "" : "  WRONG RESULTS");
      separator = ",";
      verified &= run.verified;
    }
  }
  std::fprintf(file, "]}\n");
  return std::fclose(file) == 0 && verified ? 0 : 1;
}
