id: ringmill_pipeline
label: Ringmill Pipeline
category: '[Ringmill]'
flags: [python]

parameters:
- {id: path, label: Pipeline file, dtype: file_open}
- id: input_type
  label: Input type
  dtype: enum
  options: [complex, float, int, unsigned, short, byte]
  option_attributes:
    element: [cf32, f32, i32, u32, i16, u8]
    port: [complex, float, int, int, short, byte]
- {id: input_channels, label: Input channels, dtype: int, default: '1'}
- {id: rate, label: Input rate, dtype: real, default: samp_rate}
- {id: sources, label: Sources, dtype: int, default: '1', hide: part}
- {id: output_type, label: Output type, dtype: enum, options: [complex, float, int, short, byte]}
- {id: output_channels, label: Output channels, dtype: int, default: '1'}
- {id: outputs, label: Outputs, dtype: int, default: '1', hide: part}
- {id: options, label: Options, dtype: raw, default: '[]', hide: part}

inputs:
- {domain: stream, dtype: '${input_type.port}', vlen: '${input_channels}', multiplicity: '${sources}'}

outputs:
- {domain: stream, dtype: '${output_type}', vlen: '${output_channels}', multiplicity: '${outputs}'}

templates:
  imports: import gr_ringmill
  make: gr_ringmill.pipeline(${path}, [("${input_type.element}", ${input_channels}, ${rate})] * ${sources}, ${options})

documentation: |-
  Runs a Ringmill pipeline file. An item is a record: one sample of every channel.

  The file decides the output's type and channels, and `ringmill check` shows them. A rate of 0 takes the file's.
  Options is a list such as ["backend=gpu", "mode=persistent"].

file_format: 1
