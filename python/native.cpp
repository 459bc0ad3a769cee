// The C++ API in plain Python values. What knows NumPy, and what users see, is in offramp/_session.py.
// An element type crosses as its number in DType, and elements cross as buffers.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "offramp/compile.h"
#include "offramp/devices.h"
#include "reports.h"
#include "text.h"

namespace offramp {
namespace {

/// Of a pair of an element type and an array.
Tensor view_of(nb::handle pair) {
  const auto dtype = static_cast<DType>(nb::cast<int>(pair[0]));
  const nb::object array = pair[1];
  Py_buffer buffer;
  // Asking for the format as well would make NumPy refuse bfloat16.
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  std::vector<int64_t> shape(buffer.shape, buffer.shape + buffer.ndim);
  const void* data = buffer.buf;
  PyBuffer_Release(&buffer);
  return Tensor::view(dtype, std::move(shape), data);
}

/// Views of the arrays, which `inputs` keeps alive.
std::vector<NamedTensor> views_of(const nb::list& inputs) {
  std::vector<NamedTensor> tensors;
  tensors.reserve(inputs.size());
  for (const nb::handle input : inputs) {
    NamedTensor& item = tensors.emplace_back(NamedTensor{name_from_python(input[0])});
    const nb::object value = input[1];
    if (nb::isinstance<nb::list>(value)) {
      item.sequence.emplace();
      for (const nb::handle pair : value) item.sequence->push_back(view_of(pair));
    } else if (!value.is_none()) {
      item.tensor = view_of(value);
    }
  }
  return tensors;
}

/// A memoryview that owns the tensor's elements.
nb::object elements_of(Tensor tensor) {
  void* data = tensor.mutable_data();
  const size_t bytes = tensor.byte_size();
  const nb::capsule owner(new Tensor(std::move(tensor)),
                          [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return nb::ndarray<nb::memview, uint8_t>(data, {bytes}, owner).cast();
}

nb::object tensor_to_python(const Tensor& tensor) {
  return nb::make_tuple(static_cast<int>(tensor.dtype()), tensor.shape(), elements_of(tensor));
}

nb::object output_to_python(const NamedTensor& output) {
  if (!output.sequence) return output.tensor ? tensor_to_python(output.tensor) : nb::none();
  nb::list tensors;
  for (const Tensor& tensor : *output.sequence) tensors.append(tensor_to_python(tensor));
  return tensors;
}

/// Before 3.14, Python unwinds a daemon thread that wants the GIL back while the interpreter exits. That would abort
/// the process from a destructor such as nanobind's, so the thread is parked instead, as later versions do.
struct ReleasedGil {
  PyThreadState* state = PyEval_SaveThread();

  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state);
    } catch (...) {
      while (true) pause();
    }
  }
};

auto without_gil(auto work) {
  const ReleasedGil released;
  return work();
}

/// Runs the handlers of any signals that have come. What they raise, as Ctrl-C does, is left for `translate_error`.
bool has_signal_raised() {
  // Python runs them only on the main thread, so no other need wait for the GIL.
  if (syscall(SYS_gettid) != getpid()) return false;
  const nb::gil_scoped_acquire acquired;
  return PyErr_Occurred() || PyErr_CheckSignals() != 0;
}

std::vector<std::string> specs_of(const nb::list& delegates) {
  std::vector<std::string> specs;
  specs.reserve(delegates.size());
  for (const nb::handle spec : delegates) specs.push_back(name_from_python(spec));
  return specs;
}

std::filesystem::path path_of(nb::handle path) { return name_from_python(path); }

/// `model` keeps them alive.
std::span<const std::byte> bytes_of(nb::handle model) {
  const auto bytes = nb::borrow<nb::bytes>(model);
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

/// Of what `_options.session` returns.
SessionOptions options_of(const nb::dict& given) {
  SessionOptions options{.threads = nb::cast<int>(given["threads"]),
                         .delegates = specs_of(nb::cast<nb::list>(given["delegates"])),
                         .fallback = nb::cast<bool>(given["fallback"]),
                         .cache_dir = name_from_python(given["cache_dir"]),
                         .verify = nb::cast<std::optional<bool>>(given["verify"]),
                         .tolerance = nb::cast<double>(given["tolerance"]),
                         .verify_every = nb::cast<int>(given["verify_every"]),
                         .isolate = nb::cast<bool>(given["isolate"]),
                         .driver_timeout = nb::cast<double>(given["driver_timeout"]),
                         .memory_limit = nb::cast<size_t>(given["memory_limit"]),
                         .interrupted = has_signal_raised};
  if (const auto placement = nb::cast<std::optional<std::string>>(given["placement"])) {
    options.placement = *placement == "measured" ? PlacementRule::measured : PlacementRule::greedy;
  }
  for (const auto& [output, input] : nb::cast<nb::dict>(given["state"])) {
    options.state[name_from_python(output)] = name_from_python(input);
  }
  return options;
}

/// Calls `action`, without the GIL, with a path, bytes, or the NamedModels of a dict.
auto with_model(nb::handle model, const auto& action) {
  const auto released = [&](const auto& source) { return without_gil([&] { return action(source); }); };
  if (nb::isinstance<nb::bytes>(model)) return released(bytes_of(model));
  if (!nb::isinstance<nb::dict>(model)) return released(path_of(model));
  std::vector<NamedModel> models;
  models.reserve(nb::len(model));
  for (const auto& [entry, source] : nb::borrow<nb::dict>(model)) {
    using Source = decltype(NamedModel::model);
    const bool is_bytes = nb::isinstance<nb::bytes>(source);
    models.push_back({name_from_python(entry), is_bytes ? Source(bytes_of(source)) : Source(path_of(source))});
  }
  return released(models);
}

Session open_session(nb::handle model, const nb::dict& given) {
  const SessionOptions options = options_of(given);
  return with_model(model, [&](const auto& source) { return Session(source, options); });
}

InputShapes shapes_of(nb::handle given) {
  InputShapes shapes;
  for (const auto& [input, sizes] : nb::cast<nb::dict>(given)) {
    shapes[name_from_python(input)] = nb::cast<std::vector<int64_t>>(sizes);
  }
  return shapes;
}

void compile_model(nb::handle model, const nb::str& output, const nb::dict& shapes, const nb::dict& entry_shapes,
                   const nb::str& target, const nb::dict& session) {
  CompileOptions options{
      .session = options_of(session), .shapes = shapes_of(shapes), .target = name_from_python(target)};
  for (const auto& [entry, own] : entry_shapes) options.entry_shapes[name_from_python(entry)] = shapes_of(own);
  const std::filesystem::path path = path_of(output);
  with_model(model, [&](const auto& source) { compile(source, path, options); });
}

nb::list run(const Session& session, const nb::list& inputs, const nb::str& entry, double timeout) {
  const std::vector<NamedTensor> views = views_of(inputs);
  const RunOptions options{.entry = name_from_python(entry), .timeout = timeout};
  nb::list result;
  for (const NamedTensor& output : without_gil([&] { return session.run(views, options); })) {
    result.append(nb::make_tuple(to_python(output.name), output_to_python(output)));
  }
  return result;
}

void reset(Session& session) {
  without_gil([&] { session.reset(); });
}

nb::dict explain(const Session& session, const nb::str& entry) {
  const std::string name = name_from_python(entry);
  return describe(without_gil([&] { return session.explain(name); }));
}

nb::dict profile(const Session& session, const nb::list& inputs, const nb::str& entry, double timeout) {
  const std::vector<NamedTensor> views = views_of(inputs);
  const RunOptions options{.entry = name_from_python(entry), .timeout = timeout};
  return describe(without_gil([&] { return session.profile(views, options); }));
}

nb::list list_devices(const nb::list& delegates) {
  const std::vector<std::string> specs = specs_of(delegates);
  nb::list result;
  for (const DeviceInfo& device : without_gil([&] { return devices(specs); })) {
    nb::dict entry;
    entry["delegate"] = to_python(device.delegate);
    entry["name"] = words_to_python(device.name);
    entry["available"] = device.available;
    entry["reason"] = words_to_python(device.reason);
    entry["note"] = words_to_python(device.note);
    result.append(entry);
  }
  return result;
}

nb::list dtype_names() {
  nb::list names;
  for (int number = 0; number <= static_cast<int>(DType::complex64); ++number) {
    names.append(to_string(static_cast<DType>(number)));
  }
  return names;
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    if (PyErr_Occurred()) return;
    const nb::object type = nb::module_::import_("offramp._error").attr("Error");
    PyErr_SetObject(type.ptr(), type(to_string(error.code()), words_to_python(error.what())).ptr());
  }
}

}  // namespace
}  // namespace offramp

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): the macro's own
  using namespace offramp;
  // A Session that a daemon thread or a traceback still holds at exit is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);

  module.def("version", version);
  module.def("dtype_names", dtype_names);
  nb::class_<Session>(module, "Session")
      .def("entries", entries)
      .def("run", run)
      .def("reset", reset)
      .def("explain", explain)
      .def("profile", profile);
  module.def("open", open_session);
  module.def("compile", compile_model);
  module.def("devices", list_devices);
}
