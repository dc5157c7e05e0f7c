// mezzo._core, which python/mezzo/_core.pyi describes.

#include <pybind11/functional.h>
#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include <format>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "mezzo/amp/diagnosis.h"
#include "mezzo/core/autocast.h"
#include "mezzo/core/errors.h"
#include "mezzo/core/log.h"
#include "mezzo/core/modules.h"

namespace {

namespace py = pybind11;
using mezzo::Autocast;
using mezzo::Precision;
using mezzo::PrecisionCheck;

// Those of this thread's `with` blocks, the innermost last.
thread_local std::list<Autocast> open_scopes;

// The path of a module, a name in it, and the tensor of that name.
using Members = std::vector<std::tuple<std::string, std::string, at::Tensor>>;

struct Table : torch::nn::Module, mezzo::TableLayer {};

// A module with the tensors of a Python one, under the same names. It computes nothing.
std::shared_ptr<torch::nn::Module> mirror(const std::vector<std::string>& tables,
                                          const Members& parameters, const Members& buffers) {
  auto root = std::make_shared<torch::nn::Module>();
  const auto owner = [&](const std::string& path) -> torch::nn::Module& {
    return path.empty() ? *root : mezzo::module_at(*root, path);
  };
  for (const std::string& path : tables) mezzo::add_module(*root, path, std::make_shared<Table>());
  for (const auto& [path, name, tensor] : parameters) {
    owner(path).register_parameter(name, tensor, tensor.requires_grad());
  }
  for (const auto& [path, name, tensor] : buffers) owner(path).register_buffer(name, tensor);
  return root;
}

PrecisionCheck check(const std::vector<std::string>& tables, const Members& parameters,
                     const Members& buffers, const std::function<at::Tensor()>& loss,
                     const Autocast::Settings& settings, bool tries_bf16) {
  return mezzo::check_precisions(*mirror(tables, parameters, buffers),
                                 [&](mezzo::MixedPrecision& amp) { amp.backward(loss); },
                                 {.precision = settings.precision,
                                  .range_scaling = settings.range_scaling,
                                  .tries_bf16 = tries_bf16});
}

void log_in_python(mezzo::LogLevel level, std::string_view message) {
  const py::gil_scoped_acquire lock;
  const py::object logger = py::module_::import("logging").attr("getLogger")("mezzo");
  logger.attr(level == mezzo::LogLevel::warning ? "warning" : "info")("mezzo: %s", message);
}

std::string as_keyword(std::string_view option, std::string_view value) {
  if (value.empty()) return std::string(option);
  if (value == "true") return std::format("{}=True", option);
  if (value == "false") return std::format("{}=False", option);
  return std::format("{}=\"{}\"", option, value);
}

void bind_scopes(py::module_& module) {
  py::enum_<Precision>(module, "Precision", py::module_local())
      .value("fp32", Precision::fp32)
      .value("fp16", Precision::fp16)
      .value("bf16", Precision::bf16)
      .value("int16", Precision::int16);
  py::class_<Autocast::Settings>(module, "Settings")
      .def(py::init<Precision, bool>())
      .def_readonly("precision", &Autocast::Settings::precision)
      .def("__eq__", &Autocast::Settings::operator==, py::is_operator());
  module.def("current", &Autocast::current);
  module.def("open_scope", [](const Autocast::Settings& settings) {
    open_scopes.emplace_back(settings.precision, settings.range_scaling);
  });
  module.def("close_scope", [] {
    if (open_scopes.empty())
      throw mezzo::InputError("a scope must end on the thread that opened it");
    open_scopes.pop_back();
  });
}

void bind_checks(py::module_& module) {
  py::class_<PrecisionCheck::Mode>(module, "Mode")
      .def_readonly("name", &PrecisionCheck::Mode::name)
      .def_readonly("loss", &PrecisionCheck::Mode::loss)
      .def_readonly("gradient_error", &PrecisionCheck::Mode::gradient_error)
      .def_readonly("problem", &PrecisionCheck::Mode::problem);
  py::class_<PrecisionCheck::Layer>(module, "Layer")
      .def_readonly("name", &PrecisionCheck::Layer::name)
      .def_readonly("largest_activation", &PrecisionCheck::Layer::largest_activation)
      .def_readonly("largest_gradient", &PrecisionCheck::Layer::largest_gradient);
  py::class_<PrecisionCheck>(module, "Check")
      .def_readonly("modes", &PrecisionCheck::modes)
      .def_readonly("layers", &PrecisionCheck::layers)
      .def_property_readonly("is_safe", &PrecisionCheck::is_safe)
      .def_property_readonly("verdict", &PrecisionCheck::verdict)
      .def("__repr__", &PrecisionCheck::table);
  // Autograd's engine refuses a caller that holds the lock.
  module.def("check", &check, py::call_guard<py::gil_scoped_release>());
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception<mezzo::InputError>(module, "InputError", PyExc_ValueError);
  mezzo::set_log_handler(log_in_python);
  mezzo::set_option_naming(as_keyword);
  bind_scopes(module);
  bind_checks(module);
}
