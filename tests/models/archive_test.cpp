#include "odeon/core/files.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

TEST(Archive, KeepsEveryBit) {
  const Folder folder;
  const auto values = to_tensor(Numbers{1.0 / 3, -0.0, 5e-324, INFINITY, 1e300, 7}, {2, 3}).t();
  Archive{{{"values", values}, {"none", at::empty({0, 4}, at::kDouble)}}, {{"names", {"a", "ü"}}}}
      .write(folder / "file");
  const auto read = Archive::read(folder / "file");
  EXPECT_TRUE(read.at("values").equal(values));
  EXPECT_THAT(read.at("none").sizes().vec(), ElementsAre(0, 4));
  EXPECT_THAT(read.texts.at("names"), ElementsAre("a", "ü"));
}

TEST(Archive, AnyDamageIsNoticed) {
  const Folder folder;
  Archive{{{"values", at::ones({4}, at::kDouble)}}}.write(folder / "file");
  const auto whole = read_file(folder / "file");
  for (size_t i = 0; i < whole.size(); ++i) {
    auto flipped = whole;
    flipped[i] ^= 0x10;
    EXPECT_THROW(Archive::read(folder.write("bad", flipped)), InputError) << i;
    EXPECT_THROW(Archive::read(folder.write("bad", whole.substr(0, i))), InputError) << i;
  }
}

TEST(Model, ValuesPerNodeFollowTheirNames) {
  const std::string yaml =
      "physics: {equations: {y: k}, states: {y: 0}, parameters: {k: {fit: 1, per_node: "
      "true}}}\ndata: {file: data.csv, time: t, node: n, observe: [y]}";
  Study trained(yaml, Backend::Fused, "n,t,y\na,0,0\na,1,2\nb,0,0\nb,1,3\n");
  trained.train();
  const Study other(yaml, Backend::Fused, "n,t,y\nc,0,0\nc,1,0\nb,0,0\nb,1,0\n");
  EXPECT_THAT(error_of([&] { other.model->restore(trained.model->to_archive(), true); }),
              HasSubstr("'k' was not fitted for node c"));
  other.model->restore(trained.model->to_archive(), false);
  EXPECT_THAT(other.solve(), Pointwise(DoubleNear(1e-6), {0, 1, 0, 3}));
}

}  // namespace
}  // namespace odeon::test
