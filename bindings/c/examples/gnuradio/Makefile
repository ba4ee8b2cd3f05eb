# Builds the block as the Python module gr_ringmill. PYTHON must be the interpreter that has GNU Radio.

PYTHON ?= python3
BUILD ?= build
CXXFLAGS ?= -O2 -Wall -Wextra

packages = ringmill gnuradio-runtime spdlog pybind11
python_headers = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

$(BUILD)/gr_ringmill.so: $(BUILD)/pipeline.o $(BUILD)/python.o
	$(CXX) -shared $(LDFLAGS) -o $@ $^ $(shell pkg-config --libs $(packages)) \
	  -Wl,-rpath,$(shell pkg-config --variable=libdir ringmill)

$(BUILD)/%.o: %.cc pipeline.h
	mkdir -p $(BUILD)
	$(CXX) -std=c++17 -fPIC -fvisibility=hidden $(CXXFLAGS) -isystem $(python_headers) \
	  $(shell pkg-config --cflags $(packages)) -c -o $@ $<
