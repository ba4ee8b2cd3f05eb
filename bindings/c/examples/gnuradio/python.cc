// The module gr_ringmill, through which Python and GNU Radio Companion reach the block.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "pipeline.h"

namespace py = pybind11;
using gr::ringmill::pipeline;

PYBIND11_MODULE(gr_ringmill, module) {
  py::module::import("gnuradio.gr");
  py::class_<pipeline, gr::block, gr::basic_block, std::shared_ptr<pipeline>>(module, "pipeline")
      .def(py::init(&pipeline::make), py::arg("path"), py::arg("sources"),
           py::arg("options") = std::vector<std::string>())
      .def("set_mode", &pipeline::set_mode, py::arg("mode"))
      .def("retune", &pipeline::retune, py::arg("stage"), py::arg("toml"))
      .def("error", &pipeline::error);
}
