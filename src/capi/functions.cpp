#include <algorithm>

#include "base/mapped_file.h"
#include "capi/arguments.h"
#include "capi/errors.h"
#include "capi/results.h"

using namespace offramp;
using namespace offramp::capi;

struct offramp_session {
  explicit offramp_session(Session opened)
      : session(std::move(opened)),
        instruction_set(session.instruction_set()),
        compiled(session.compiled_info()),
        entries(show_entries(session.entries(), storage)),
        compiled_infos(show_compiled_infos(compiled, storage)) {}

  Session session;
  const std::string instruction_set;
  const std::vector<CompiledInfo> compiled;
  Storage storage;
  const offramp_entries entries;
  const offramp_compiled_infos compiled_infos;
};

namespace {

const offramp_session& opened(const offramp_session* session) { return *not_null(session, "the session"); }

Session open_models(const std::vector<NamedModel>& models, const SessionOptions& options) {
  if (!models.front().entry.empty()) return Session(models, options);
  return std::visit([&](const auto& model) { return Session(model, options); }, models.front().model);
}

void compile_models(const std::vector<NamedModel>& models, const char* output, const CompileOptions& options) {
  if (!models.front().entry.empty()) return compile(models, output, options);
  const auto& model = models.front().model;
  if (const auto* path = std::get_if<std::filesystem::path>(&model)) return compile(*path, output, options);
  if (const auto* borrowed = std::get_if<BorrowedBytes>(&model)) return compile(borrowed->bytes, output, options);
  if (const auto* range = std::get_if<FileRange>(&model)) {
    const SharedBytes mapped =
        map_range(range->descriptor, range->offset, range->size, fmt::format("file descriptor {}", range->descriptor));
    return compile(std::as_bytes(std::span(mapped.view)), output, options);
  }
  compile(std::get<std::span<const std::byte>>(model), output, options);
}

}  // namespace

const char* offramp_version() { return OFFRAMP_VERSION; }

const char* offramp_dtype_name(int32_t dtype) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): each name is a whole literal
  return is_dtype(dtype) ? to_string(static_cast<DType>(dtype)).data() : nullptr;
}

int32_t offramp_bit_width(int32_t dtype) { return is_dtype(dtype) ? bit_width(static_cast<DType>(dtype)) : 0; }

offramp_error* offramp_session_open(const offramp_model* models, size_t model_count,
                                    const offramp_session_options* options, offramp_session** session) {
  return produce(session, [&] {
    return new offramp_session(open_models(read_models(models, model_count), read_session_options(options)));
  });
}

void offramp_session_close(offramp_session* session) { delete session; }

offramp_error* offramp_session_entries(const offramp_session* session, const offramp_entries** entries) {
  return produce(entries, [&] { return &opened(session).entries; });
}

offramp_error* offramp_session_inputs(const offramp_session* session, const offramp_tensor_infos** inputs) {
  return produce(inputs, [&] { return &opened(session).entries.items[0]->inputs; });
}

offramp_error* offramp_session_outputs(const offramp_session* session, const offramp_tensor_infos** outputs) {
  return produce(outputs, [&] { return &opened(session).entries.items[0]->outputs; });
}

offramp_error* offramp_session_compiled_info(const offramp_session* session, const offramp_compiled_infos** infos) {
  return produce(infos, [&] { return &opened(session).compiled_infos; });
}

offramp_error* offramp_session_threads(const offramp_session* session, int32_t* threads) {
  return produce(threads, [&] { return opened(session).session.threads(); });
}

offramp_error* offramp_session_instruction_set(const offramp_session* session, const char** name) {
  return produce(name, [&] { return opened(session).instruction_set.c_str(); });
}

offramp_error* offramp_session_check_weights(const offramp_session* session) {
  return guarded([&] { opened(session).session.check_weights(); });
}

offramp_error* offramp_cancellation_create(offramp_cancellation** cancellation) {
  return produce(cancellation, [] { return new offramp_cancellation; });
}

offramp_error* offramp_cancellation_set(offramp_cancellation* cancellation, int32_t cancelled) {
  return guarded([&] { not_null(cancellation, "the cancellation")->cancelled = cancelled != 0; });
}

void offramp_cancellation_free(offramp_cancellation* cancellation) { delete cancellation; }

offramp_error* offramp_session_run(const offramp_session* session, const offramp_input* inputs, size_t input_count,
                                   const offramp_run_options* options, const offramp_outputs** outputs) {
  const auto run = [&] {
    return opened(session).session.run(read_inputs(inputs, input_count), read_run_options(options));
  };
  if (!outputs) return guarded(run);
  return produce(outputs, [&] { return hand_out<offramp_outputs>(run(), show_outputs); });
}

void offramp_outputs_free(const offramp_outputs* outputs) { take_back(outputs); }

offramp_error* offramp_session_reset(offramp_session* session) {
  return guarded([&] { not_null(session, "the session")->session.reset(); });
}

offramp_error* offramp_session_explain(const offramp_session* session, const char* entry,
                                       const offramp_explanation** explanation) {
  return produce(explanation, [&] {
    return hand_out<offramp_explanation>(opened(session).session.explain(entry ? entry : ""), show_explanation);
  });
}

offramp_error* offramp_session_profile(const offramp_session* session, const offramp_input* inputs, size_t input_count,
                                       const offramp_run_options* options, const offramp_explanation** explanation) {
  return produce(explanation, [&] {
    return hand_out<offramp_explanation>(
        opened(session).session.profile(read_inputs(inputs, input_count), read_run_options(options)), show_explanation);
  });
}

void offramp_explanation_free(const offramp_explanation* explanation) { take_back(explanation); }

offramp_error* offramp_session_graph_text(const offramp_session* session, const char** text) {
  return produce(text, [&] {
    const std::string graph = opened(session).session.graph_text();
    auto* copy = new char[graph.size() + 1];
    std::copy_n(graph.c_str(), graph.size() + 1, copy);
    return copy;
  });
}

void offramp_text_free(const char* text) { delete[] text; }

offramp_error* offramp_devices(const char* const* delegates, size_t delegate_count,
                               const offramp_device_infos** devices) {
  return produce(devices, [&] {
    return hand_out<offramp_device_infos>(offramp::devices(read_delegates({delegate_count, delegates})), show_devices);
  });
}

void offramp_device_infos_free(const offramp_device_infos* devices) { take_back(devices); }

offramp_error* offramp_test_delegate(const char* delegate, const offramp_op_tests** tests) {
  return produce(tests, [&] {
    return hand_out<offramp_op_tests>(test_delegate(not_null(delegate, "the delegate")), show_op_tests);
  });
}

void offramp_op_tests_free(const offramp_op_tests* tests) { take_back(tests); }

offramp_error* offramp_compile(const offramp_model* models, size_t model_count, const char* output,
                               const offramp_compile_options* options) {
  return guarded([&] {
    compile_models(read_models(models, model_count), not_null(output, "the output's path"),
                   read_compile_options(options));
  });
}
