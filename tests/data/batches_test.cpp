#include <gmock/gmock.h>

#include "tensel/tensel.h"

namespace tensel::data {
namespace {

using Pass = std::vector<std::vector<int64_t>>;

Pass pass_of(const Batches<1>& batches) {
  Pass pass;
  for (auto [rows] : batches) pass.push_back(rows.to_vector<int64_t>());
  EXPECT_LE(std::ssize(pass), batches.size());
  return pass;
}

TEST(Batches, KeepOrDropAShortLastBatch) {
  const Batches keeping({arange(5)}, {.batch_size = 2});
  EXPECT_EQ(pass_of(keeping), (Pass{{0, 1}, {2, 3}, {4}}));
  EXPECT_EQ(keeping.size(), 3);
  const Batches dropping({arange(5)}, {.batch_size = 2, .drop_last = true});
  EXPECT_EQ(pass_of(dropping), (Pass{{0, 1}, {2, 3}}));
  EXPECT_EQ(dropping.size(), 2);
  EXPECT_EQ(pass_of(Batches({arange(2)}, {.batch_size = INT64_MAX})), (Pass{{0, 1}}));
  EXPECT_EQ(pass_of(Batches({arange(0)}, {.shuffle = true})), Pass{});
}

TEST(Batches, ShuffleRowsTogetherAndVisitEachOnce) {
  const Tensor labels = arange(50);
  std::vector<int64_t> seen;
  for (auto [x, y] :
       Batches({stack({labels * 2, -labels}, 1), labels}, {.batch_size = 8, .shuffle = true})) {
    EXPECT_TRUE(equal(x, stack({y * 2, -y}, 1)));
    for (const int64_t label : y.to_vector<int64_t>()) seen.push_back(label);
    y.zero_();
  }
  EXPECT_NE(seen, labels.to_vector<int64_t>());
  EXPECT_THAT(seen, testing::UnorderedElementsAreArray(arange(50).to_vector<int64_t>()));
  EXPECT_TRUE(equal(labels, arange(50)));
}

TEST(Batches, EachPassHasANewOrderThatTheSeedDecides) {
  const Batches batches({arange(20)}, {.batch_size = 20, .shuffle = true});
  manual_seed(3);
  const Pass first = pass_of(batches);
  EXPECT_NE(pass_of(batches), first);
  manual_seed(3);
  EXPECT_EQ(pass_of(batches), first);
}

TEST(Batches, ALoadedStateFinishesItsPassOnce) {
  const Batches original({arange(7)}, {.batch_size = 3, .shuffle = true});
  Pass pass;
  std::vector<StateDict> states;
  for (auto [rows] : original) {
    pass.push_back(rows.to_vector<int64_t>());
    states.push_back(original.state_dict());
  }
  const Batches resumed({arange(7)}, {.batch_size = 3, .shuffle = true});
  for (size_t i = 0; i < states.size(); ++i) {
    resumed.load_state_dict(states[i]);
    EXPECT_EQ(pass_of(resumed), Pass(pass.begin() + static_cast<ptrdiff_t>(i) + 1, pass.end()));
    EXPECT_EQ(pass_of(resumed).size(), 3);
  }
  resumed.load_state_dict(original.state_dict());
  EXPECT_EQ(pass_of(resumed).size(), 3);
}

TEST(Batches, RefuseWhatCannotWork) {
  EXPECT_THROW(Batches({arange(3), arange(4)}, {}), ShapeError);
  EXPECT_THROW(Batches({zeros({})}, {}), ShapeError);
  EXPECT_THROW(Batches({arange(3)}, {.batch_size = 0}), ValueError);
  const Batches batches({arange(3)}, {});
  EXPECT_THROW(batches.load_state_dict({{"order", arange(4)}, {"position", full({}, 0)}}),
               ValueError);
  EXPECT_THROW(batches.load_state_dict({{"order", arange(3)}, {"position", full({}, 4)}}),
               ValueError);
  EXPECT_THROW(compile([&] { batches.next(); })(), TraceError);
}

}  // namespace
}  // namespace tensel::data
