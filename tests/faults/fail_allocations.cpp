// Fails each allocation in turn, while a model is opened, run, profiled and compiled.
//
//   fail_allocations MODEL FOLDER TRIALS [DELEGATE]
//
// Where a task makes more allocations than TRIALS, an even spread of them is tried. An output named next_X is fed back
// to X. This is a program of its own, since it replaces `operator new`. tests/python/test_faults.py runs it.

#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include <fmt/core.h>

#include "base/elements.h"
#include "offramp/compile.h"

namespace {

/// How many allocations succeed before one fails. Negative for all.
std::atomic<int64_t> allocations_left = -1;
std::atomic<bool> keeps_failing = false;
std::atomic<bool> has_failed = false;

/// The test drivers stand in for C libraries, whose callers expect no exception.
bool is_in_a_test_driver() {
  std::array<void*, 64> frames{};
  return std::any_of(frames.begin(), frames.begin() + backtrace(frames.data(), frames.size()), [](void* frame) {
    Dl_info info{};
    return dladdr(frame, &info) && std::string_view(info.dli_fname).find("/test-drivers/") != std::string_view::npos;
  });
}

void* try_to_allocate(size_t bytes, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) {
  const int64_t left = allocations_left >= 0 ? allocations_left.fetch_sub(1) : -1;
  if (left == 0 || (keeps_failing && has_failed)) {
    if (!is_in_a_test_driver()) {
      has_failed = true;
      return nullptr;
    }
    allocations_left = left;
  }
  void* memory = nullptr;
  return posix_memalign(&memory, static_cast<size_t>(alignment), bytes) == 0 ? memory : nullptr;
}

void* or_throw(void* memory) { return memory ? memory : throw std::bad_alloc(); }

}  // namespace

void* operator new(size_t bytes) { return or_throw(try_to_allocate(bytes)); }
void* operator new(size_t bytes, std::align_val_t alignment) { return or_throw(try_to_allocate(bytes, alignment)); }
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return try_to_allocate(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }

namespace offramp {
namespace {

namespace fs = std::filesystem;
using Tensors = std::vector<NamedTensor>;
using Step = std::function<void()>;

std::string trial;

void expect(bool holds, std::string_view problem) {
  if (holds) return;
  fmt::print(stderr, "{}: {}\n", trial, problem);
  std::exit(1);
}

void expect_same(const Tensors& found, const Tensors& expected) {
  const auto same = [](const NamedTensor& a, const NamedTensor& b) {
    return a.sequence ? std::ranges::equal(*a.sequence, *b.sequence, identical) : identical(a.tensor, b.tensor);
  };
  expect(std::ranges::equal(found, expected, same), "the next run is wrong");
}

/// Says whether it was refused. An action may also get by without the memory.
bool is_refused(const Step& action, int64_t successes, bool persists) {
  std::optional<Error> error;
  keeps_failing = persists;
  allocations_left = successes;
  try {
    action();
  } catch (const Error& thrown) {
    error = thrown;
  }
  allocations_left = -1;
  const bool was_hit = has_failed.exchange(false);
  if (error) expect(was_hit && error->code() == ErrorCode::limit, error->what());
  return error.has_value();
}

void try_task(std::string_view task, int64_t trials, const Step& prepare, const Step& action,
              const std::function<void(bool refused)>& check) {
  prepare();
  allocations_left = INT64_MAX;
  action();
  const int64_t count = INT64_MAX - allocations_left.exchange(-1);
  trials = std::min(trials, count);
  int64_t refusals = 0;
  for (int64_t i = 0; i < trials; ++i) {
    for (const bool persists : {false, true}) {
      trial = fmt::format("{}, without allocation {}{}", task, i * count / trials, persists ? " or any later" : "");
      prepare();
      const bool refused = is_refused(action, i * count / trials, persists);
      check(refused);
      refusals += refused;
    }
  }
  expect(refusals >= trials, "most failures went unnoticed");
  fmt::print("{}: {} of {} allocations tried\n", task, trials, count);
}

Tensors inputs_for(const Session& session) {
  Tensors inputs;
  for (const TensorInfo& info : session.inputs()) {
    Ints shape;
    // Sizes of one name differ, so that a model which allows that needs a variant.
    for (const Dimension& size : info.shape) shape.push_back(size.index() == 0 ? get<0>(size) : 2 + std::ssize(inputs));
    Ints values(element_count(shape));
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int64_t>((i * 5 + 3) % 7);
    inputs.push_back({info.name, tensor_from_ints(info.dtype, shape, values)});
  }
  return inputs;
}

void try_model(const fs::path& model, const fs::path& folder, int64_t trials, std::vector<std::string> delegates) {
  CompileOptions options{.session = {.threads = 2, .verify = true}};
  std::optional<Session> session(std::in_place, model);
  for (const TensorInfo& output : session->outputs()) {
    if (output.name.starts_with("next_")) options.session.state[output.name] = output.name.substr(5);
  }
  options.session.delegates = std::move(delegates);
  const Step open = [&] { session.emplace(model, options.session); };
  open();
  const Tensors inputs = inputs_for(*session);
  const Tensors first = session->run(inputs);
  const Tensors second = session->run(inputs);

  try_task(
      "opening", trials, [&] { session.reset(); }, open,
      [&](bool refused) { refused ? void() : expect_same(session->run(inputs), first); });
  try_task(
      "running", trials, open, [&] { session->run(inputs); },
      [&](bool refused) { expect_same(session->run(inputs), refused ? first : second); });
  try_task(
      "reporting", trials, [&] { session->reset(); },
      [&] { session->profile(inputs), session->explain(), session->graph_text(); },
      [&](bool) { expect_same(session->run(inputs), first); });

  const fs::path output = folder / "compiled.ofr";
  fs::create_directory(folder);
  try_task(
      "compiling", trials, [&] { fs::remove(output); }, [&] { compile(model, output, options); },
      [&](bool refused) {
        expect(std::distance(fs::directory_iterator(folder), {}) == (refused ? 0 : 1), "a stray file is left");
        if (!refused) expect_same(Session(output, options.session).run(inputs), first);
      });
}

}  // namespace
}  // namespace offramp

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): that fails the test, as it should
  if (count < 4) return 2;
  offramp::try_model(arguments[1], arguments[2], std::stoll(arguments[3]), {arguments + 4, arguments + count});
}
