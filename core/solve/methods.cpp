#include "odeon/core/solve/methods.h"

#include <algorithm>

namespace odeon {
namespace {

/// Dense output by the cubic through both ends, with the first and the last k as its rates. With
/// `quartic`, s^2 (1 - s)^2 times that sum of the k is added, at a fraction s of the step (Hairer,
/// Norsett and Wanner, Solving Ordinary Differential Equations I, section II.6).
std::vector<Method::Row> hermite_bends(Method::Row b, size_t stages, Method::Row quartic = {}) {
  std::vector bends(quartic.empty() ? 2 : 3, Method::Row(stages));
  b.resize(stages);
  quartic.resize(stages);
  for (size_t i = 0; i < stages; ++i) {
    const double first = i == 0 ? 1 : 0;
    const double last = i + 1 == stages ? 1 : 0;
    bends[0][i] = first - b[i];
    bends[1][i] = 2 * b[i] - first - last + quartic[i];
    if (bends.size() > 2) bends[2][i] = -quartic[i];
  }
  return bends;
}

/// Bogacki and Shampine, Applied Mathematics Letters 2 (1989).
Method bogacki_shampine() {
  const Method::Row b{2.0 / 9, 1.0 / 3, 4.0 / 9};
  return {.name = "bosh3",
          .order = 3,
          .c = {0, 1.0 / 2, 3.0 / 4, 1},
          .a = {{}, {1.0 / 2}, {0, 3.0 / 4}, b},
          .b = b,
          .error = {-5.0 / 72, 1.0 / 12, 1.0 / 9, -1.0 / 8},
          .bends = hermite_bends(b, 4)};
}

/// Kutta, Zeitschrift für Mathematik und Physik 46 (1901).
Method classic_runge_kutta() {
  const Method::Row b{1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6};
  return {.name = "rk4",
          .order = 4,
          .c = {0, 1.0 / 2, 1.0 / 2, 1},
          .a = {{}, {1.0 / 2}, {0, 1.0 / 2}, {0, 0, 1}},
          .b = b,
          .bends = hermite_bends(b, 4)};
}

/// Dormand and Prince, Journal of Computational and Applied Mathematics 6 (1980).
Method dormand_prince() {
  const Method::Row b{35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84};
  return {.name = "dopri5",
          .order = 5,
          .c = {0, 1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1},
          .a = {{},
                {1.0 / 5},
                {3.0 / 40, 9.0 / 40},
                {44.0 / 45, -56.0 / 15, 32.0 / 9},
                {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
                {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
                b},
          .b = b,
          .error = {71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525,
                    -1.0 / 40},
          .bends = hermite_bends(b, 7,
                                 {-12715105075.0 / 11282082432, 0, 87487479700.0 / 32700410799,
                                  -10690763975.0 / 1880347072, 701980252875.0 / 199316789632,
                                  -1453857185.0 / 822651844, 69997945.0 / 29380423})};
}

/// Tsitouras, Computers and Mathematics with Applications 62 (2011).
Method tsitouras() {
  const Method::Row b{0.09646076681806523, 0.01,
                      0.4798896504144996,  1.379008574103742,
                      -3.290069515436081,  2.324710524099774};
  return {.name = "tsit5",
          .order = 5,
          .c = {0, 0.161, 0.327, 0.9, 0.9800255409045097, 1, 1},
          .a = {{},
                {0.161},
                {-0.008480655492356989, 0.335480655492357},
                {2.8971530571054935, -6.359448489975075, 4.3622954328695815},
                {5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525},
                {5.86145544294642, -12.92096931784711, 8.159367898576159, -0.071584973281401,
                 -0.028269050394068383},
                b},
          .b = b,
          .error = {-0.00178001105222577714, -0.0008164344596567469, 0.007880878010261995,
                    -0.1447110071732629, 0.5823571654525552, -0.45808210592918697, 1.0 / 66},
          .bends = hermite_bends(
              b, 7,
              {-1.0530884977290216, 0.1017, 2.490627285651252793, -16.54810288924490272,
               47.37952196281928122, -34.87065786149660974, 2.5})};
}

/// Hairer and Wanner, Solving Ordinary Differential Equations II, section VI.4. L-stable.
Method rodas() {
  const Method::Row fifth{1.221224509226641, 6.019134481288629, 12.53708332932087,
                          -0.6878860361058950};
  return {
      .name = "rodas4",
      .order = 4,
      .c = {0, 0.386, 0.21, 0.63, 1, 1},
      .a = {{},
            {1.544},
            {0.9466785280815826, 0.2557011698983284},
            {3.314825187068521, 2.896124015972201, 0.9986419139977817},
            fifth,
            {fifth[0], fifth[1], fifth[2], fifth[3], 1}},
      .b = {fifth[0], fifth[1], fifth[2], fifth[3], 1, 1},
      .error = {0, 0, 0, 0, 0, 1},
      .bends = {{10.12623508344586, -7.487995877610167, -34.80091861555747, -7.992771707568823,
                 1.025137723295662},
                {-0.6762803392801253, 6.087714651680015, 16.43084320892478, 24.76722511418386,
                 -6.594389125716872}},
      .gamma = 0.25,
      .coupling = {{},
                   {-5.6688},
                   {-2.430093356833875, -0.2063599157091915},
                   {-0.1073529058151375, -9.594562251023355, -20.47028614809616},
                   {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160},
                   {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
                    -6.058818238834054}},
      .drift = {0.25, -0.1043, 0.1035, -0.0362, 0, 0}};
}

/// Steinebach, BIT Numerical Mathematics 63 (2023). L-stable, and it loses little order on
/// discretised diffusion.
Method rodas5p() {
  const Method::Row sixth{-7.502846399306121, 2.561846144803919, -11.627539656261098,
                          -0.18268767659942256, 0.030198172008377946};
  const auto with_ones = [&](size_t count) {
    auto row = sixth;
    row.resize(sixth.size() + count, 1);
    return row;
  };
  return {
      .name = "rodas5p",
      .order = 5,
      .c = {0, 0.6358126895828704, 0.4095798393397535, 0.9769306725060716, 0.4288403609558664, 1, 1,
            1},
      .a = {{},
            {3},
            {2.849394379747939, 0.45842242204463923},
            {-6.954028509809101, 2.489845061869568, -10.358996098473584},
            {2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641},
            sixth,
            with_ones(1),
            with_ones(2)},
      .b = with_ones(3),
      .error = {0, 0, 0, 0, 0, 0, 0, 1},
      .bends = {{25.948786856663858, -2.5579724845846235, 10.433815404888879, -2.3679251022685204,
                 0.524948541321073, 1.1241088310450404, 0.4272876194431874, -0.17202221070155493},
                {-9.91568850695171, -0.9689944594115154, 3.0438037242978453, -24.495224566215796,
                 20.176138334709044, 15.98066361424651, -6.789040303419874, -6.710236069923372},
                {11.419903575922262, 2.8879645146136994, 72.92137995996029, 80.12511834622643,
                 -52.072871366152654, -59.78993625266729, -0.15582684282751913, 4.883087185713722}},
      .gamma = 0.21193756319429014,
      .coupling = {{},
                   {-14.155112264123755},
                   {-17.97296035885952, -2.859693295451294},
                   {147.12150275711716, -1.41221402718213, 71.68940251302358},
                   {165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306},
                   {24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125,
                    -0.6610691825249471},
                   {30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783,
                    -19.097331116725623, -28.087943162872662},
                   {37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047,
                    -40.06618937091002, -54.66780262877968, -9.48861652309627}},
      .drift = {0.21193756319429014, -0.42387512638858027, -0.3384627126235924, 1.8046452872882734,
                2.325825639765069, 0, 0, 0}};
}

}  // namespace

const std::vector<Method>& methods() {
  static const std::vector<Method> all{{.name = "euler", .order = 1, .c = {0}, .a = {{}}, .b = {1}},
                                       {.name = "midpoint",
                                        .order = 2,
                                        .c = {0, 1.0 / 2},
                                        .a = {{}, {1.0 / 2}},
                                        .b = {0, 1},
                                        .bends = {{1, -1}}},
                                       {.name = "heun",
                                        .order = 2,
                                        .c = {0, 1},
                                        .a = {{}, {1}},
                                        .b = {1.0 / 2, 1.0 / 2},
                                        .bends = {{1.0 / 2, -1.0 / 2}}},
                                       bogacki_shampine(),
                                       classic_runge_kutta(),
                                       dormand_prince(),
                                       tsitouras(),
                                       rodas(),
                                       rodas5p()};
  return all;
}

const Method& find_method(const std::string& name, const Place& place) {
  const auto found = std::ranges::find(methods(), lower_case(name), &Method::name);
  if (found != methods().end()) return *found;
  std::vector<std::string> names{"auto"};
  std::ranges::transform(methods(), std::back_inserter(names), &Method::name);
  place.fail("unknown solver method '{}'; {}", excerpt(name), suggest(name, names));
}

}  // namespace odeon
