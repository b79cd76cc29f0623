#pragma once

#include <string>
#include <utility>
#include <vector>

#include "odeon/apps/assessment.h"

namespace odeon {

/// How well a model predicts one node's data that it was not trained on.
struct NodeScore {
  std::string node;
  std::string against;  ///< `test`, or else `validation`; `data` for new data.
  /// The RMSE of each variable that the node observes. A long vector is one variable.
  std::vector<std::pair<std::string, double>> rmse;
};

/// One for each node with data that were held out; with `all_are_new`, for each with any data.
/// There are none if the data name no nodes.
std::vector<NodeScore> score_nodes(const Problem& problem, const Assessment& assessment,
                                   bool all_are_new);

/// Lines for the terminal. Of many nodes, they show the worst.
std::vector<std::pair<std::string, std::string>> score_rows(std::vector<NodeScore> scores);

}  // namespace odeon
