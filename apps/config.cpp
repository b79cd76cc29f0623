#include "odeon/apps/config.h"

#include "odeon/core/data/table_files.h"
#include "odeon/physics/modules.h"

namespace odeon {

Config::Config(Setting setting, OwnParts parts)
    : source(std::move(setting)), own(std::move(parts)) {
  own.require_named_by(source);
  read_table_files(source["physics"]);
  read_table_files(source["data"]);
  problem.physics.physics =
      own.physics ? own.physics(source["physics"]) : read_physics(source["physics"]);
  read_options(source["physics"], problem.physics);
  read_options(source["time"], problem.time);
  read_options(source["solver"], problem.solver);
  read_options(source["data"], problem.physics, problem.data);
  read_options(source["train"], train);
  read_options(source["stability"], stability);
  if (const auto zoom = source["report"]["zoom"]; zoom.given()) {
    zoom.get(report.zoom);
    zoom.place().require(report.zoom.size() == 2 && report.zoom[0] < report.zoom[1],
                         "report.zoom must be [from, to]");
  }
  source.reject_unknown();
  validate(train);
}

Config Config::load(const std::filesystem::path& file,
                    const std::vector<std::string>& assignments) {
  const auto setting = Setting::load(file);
  for (const auto& assignment : assignments) setting.assign(assignment);
  return Config(setting);
}

Problem Config::make_problem(const Execution& execution) const {
  Problem made(problem, execution);
  // A forecast from another file must count time from the same moment.
  if (made.clock) source["time"]["origin"].record(made.clock->text(0));
  return made;
}

}  // namespace odeon
