#include "odeon/core/compile/cpu/tile.h"
#include "odeon/core/compile/runner.h"

namespace odeon::compile {
namespace {

/// What the rows of one tile have appended so far.
struct TileLogs {
  static void append(void* self, int log, int row, const double* entry, int columns) {
    auto& own = static_cast<TileLogs*>(self)->entries[log][row];
    own.insert(own.end(), entry, entry + columns);
  }

  std::vector<std::vector<std::vector<double>>> entries;  ///< By log, then by row.
};

std::vector<Log> run_tiles(const Batch& batch, const std::vector<Tensor>& tables,
                           const std::vector<int64_t>& log_columns) {
  std::vector<const double*> addresses;
  for (const auto& table : tables) addresses.push_back(table.const_data_ptr<double>());
  std::vector<std::vector<LogBuilder>> by_chunk;
  for (const auto columns : log_columns) by_chunk.emplace_back(batch.chunks(), LogBuilder(columns));

  batch.in_parallel([&](int64_t chunk, int64_t first, int64_t end) {
    TileLogs logs{
        {log_columns.size(), std::vector<std::vector<double>>(batch.kernel->layout.shape.rows)}};
    Tile tile(batch, 0);
    for (auto number = first; number < end; ++number) {
      tile.select(number);
      const OdeonProgram call{&tile.abi, tile.rows(), addresses.data(), TileLogs::append, &logs};
      batch.kernel->run_program(&call);
      for (size_t log = 0; log < log_columns.size(); ++log) {
        for (auto& entries : std::span(logs.entries[log]).first(tile.rows())) {
          by_chunk[log][chunk].append(entries);
          by_chunk[log][chunk].finish_row();
          entries.clear();
        }
      }
    }
  });
  std::vector<Log> logs;
  for (auto& parts : by_chunk) logs.push_back(LogBuilder::join(std::move(parts)));
  return logs;
}

}  // namespace

Runner cpu_runner(const Program& program, const Recording& recording, const KernelShape& shape) {
  return
      [kernel = std::make_shared<const Kernel>(recording.trace, program.columns, shape, &recording),
       signature = program.signature(),
       log_columns = program.log_columns](const ProgramInputs& inputs) {
        return run_tiles(Batch(kernel, signature, inputs.fitted, inputs.fixed), inputs.tables,
                         log_columns);
      };
}

}  // namespace odeon::compile
