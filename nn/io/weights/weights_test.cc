// tests/pytorch/files has the files that PyTorch and NumPy themselves write.
#include "nn/io/weights.h"

#include <gtest/gtest.h>

#include "autograd/factories.h"
#include "nn/io/safetensors.h"
#include "nn/io/test_files.h"
#include "nn/io/test_warnings.h"
#include "nn/io/weights/example_pickles.h"
#include "nn/io/weights/test_pickles.h"

namespace tandem::test {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;
using testing::Key;

// NOLINTNEXTLINE(google-build-using-namespace)
using namespace pickled;

void expect_refused(const std::string& bytes, const char* cause) {
  EXPECT_THAT([&] { loaded(bytes); }, throws_with("weights.bin", cause));
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) {
    all += text;
  }
  return all;
}

TEST(LoadWeightsTest, ViewsShareTheirStorage) {
  const std::string object = dict({{"all", six({2, 3}, {3, 1})},
                                   {"turned", six({3, 2}, {1, 3})},
                                   {"odd", six({3}, {2}, 1)},
                                   {"expanded", six({2, 2}, {0, 1}, 4)},
                                   {"windows", six({2, 3}, {2, 1})},
                                   {"scalar", six({}, {}, 5)},
                                   {"empty", six({0, 9}, {9, 1}, 99)}});
  for (const std::string& file :
       {torch_zip(object, kSix), torch_stream(object, 6, kSix)}) {
    const StateDict state = loaded(file);
    const auto values = [&](const char* key) {
      return state.at(key).to_vector<int>();
    };
    EXPECT_THAT(values("turned"), ElementsAre(0, 3, 1, 4, 2, 5));
    EXPECT_THAT(values("expanded"), ElementsAre(4, 5, 4, 5));
    EXPECT_THAT(values("windows"), ElementsAre(0, 1, 2, 2, 3, 4));
    EXPECT_EQ(state.at("scalar").item<int>(), 5);
    EXPECT_EQ(state.at("empty").shape(), Shape({0, 9}));
    state.at("all").add_(1);
    EXPECT_THAT(values("odd"), ElementsAre(2, 4, 6));
  }
}

TEST(LoadWeightsTest, DotsKeysAndPassesOverTheRest) {
  const std::string marker = new_folder() + "/ran";
  const std::string object = dict(
      {{"model", dict({{"fc.weight", call("torch._utils\n_rebuild_parameter",
                                          {six(), "\x88"})}})},
       {"state", "}" + integer(-7) + tuple({text("x"), six()}) + "s"},
       {"python2",
        call("collections\nOrderedDict", {tuple({tuple({text("w"), six()})})})},
       {"loop", "]q\1h\1a"},
       {"epoch", integer(3)},
       {"args", call("argparse\nNamespace", {}) + dict({{"t", six()}}) + "b"},
       {"code", call("os\nmkdir", {text(marker)})}});
  EXPECT_THAT(loaded(torch_zip(object, kSix)),
              ElementsAre(Key("args.t"), Key("model.fc.weight"),
                          Key("python2.w"), Key("state.-7.1")));
  EXPECT_THAT(names_in(marker.substr(0, marker.size() - 4)),
              testing::IsEmpty());
}

TEST(LoadWeightsTest, ReadsTheOtherByteOrder) {
  const StateDict state = loaded(zip_file(
      {{"m/data.pkl", "\x80\2" + view(storage("Int", 1), 0, {}, {}) + "."},
       {"m/byteorder", "big"},
       {"m/data/0", "\0\0\1\2"s}}));
  EXPECT_EQ(state.at("").item<int>(), 258);
}

TEST(LoadWeightsTest, ReadsNpz) {
  const auto npy = [](const std::string& type, const std::string& data) {
    return npy_file(
        1, "{'descr': '" + type + "', 'fortran_order': False, 'shape': (2,)}",
        data);
  };
  for (const bool deflated : {false, true}) {
    const std::string file = zip_file(
        {{"a/b.npy", npy("<i2", "\1\0\xff\xff"s)},
         {"bfloat16.npy", npy("<V2", "\x80\x3f\x20\xc0"s)},
         {"config.npy",
          npy("|O",
              numpy_array(
                  numpy_dtype("O8"), {},
                  tuple({dict({{"mean", numpy_array(numpy_dtype("u1"), {6},
                                                    bytes(kSix))}})})) +
                  ".")},
         {"names.npy", npy("|S1", "ab")},
         {"notes.txt", "x"}},
        deflated);
    StateDict state;
    EXPECT_THAT(warnings_of([&] { state = loaded(file); }),
                testing::HasSubstr("\"names\" has the type '|S1'"));
    ASSERT_THAT(state,
                ElementsAre(Key("a/b"), Key("bfloat16"), Key("config.mean")));
    EXPECT_THAT(state.at("a/b").to_vector<int>(), ElementsAre(1, -1));
    EXPECT_THAT(state.at("bfloat16").to_vector<float>(), ElementsAre(1, -2.5));
  }
  expect_refused(zip_file({{"z.npy", npy("<f8", "x")}}), "is cut off");
  expect_refused(zip_file({{"z.npy", ""}, {"z.npy", ""}}), "two members");
}

TEST(LoadWeightsTest, ReadsShardsInTheIndexsFolderAlone) {
  const std::string folder = new_folder(), index = folder + "/model/index.json";
  write_file(folder + "/model/1.bin", torch_zip(dict({{"a", six()}}), kSix));
  save_safetensors({{"b", ones({2})}}, folder + "/model/2");
  save_safetensors({{"b", ones({2})}}, folder + "/outside");
  const auto with_b_in = [&](const std::string& name) {
    return [=] {
      write_file(
          index,
          "\xef\xbb\xbf\r\n"
          R"({"metadata": {"n": [1]}, "weight_map": {"a": "1.bin", "b": )" +
              name + "}}");
      return load_weights(index);
    };
  };
  EXPECT_THAT(with_b_in(R"("2")")(), ElementsAre(Key("a"), Key("b")));
  EXPECT_THAT(load_weights(folder + "/outside"), ElementsAre(Key("b")));
  for (const std::string& name :
       {"../outside"s, folder + "/outside", ".."s, "2\\u0000"s}) {
    EXPECT_THAT(with_b_in('"' + name + '"'), throws_with("its own folder"));
  }
  EXPECT_THAT(with_b_in(R"("1.bin")"), throws_with("\"b\"", "lacks it"));
  EXPECT_THAT(with_b_in(R"("3")"), throws_with("model/3 does not exist"));
  EXPECT_THAT(with_b_in(R"("index.json")"), throws_with("names it as a shard"));
  EXPECT_THAT(with_b_in("2"), throws_with("no file name for \"b\""));
  expect_refused(R"({"hidden_size": 8})", "no \"weight_map\"");
}

TEST(LoadWeightsTest, AShardsOddEntryDoesNotCostTheRest) {
  const std::string folder = new_folder();
  write_file(folder + "/1",
             safetensors_file(
                 R"({"a":{"dtype":"F4","shape":[4],"data_offsets":[0,2]},)"
                 R"("b":{"dtype":"U8","shape":[],"data_offsets":[2,3]}})",
                 "xyz"));
  write_file(folder + "/index", R"({"weight_map": {"a": "1", "b": "1"}})");
  StateDict state;
  EXPECT_THAT(warnings_of([&] { state = load_weights(folder + "/index"); }),
              testing::HasSubstr("\"a\" has the type F4, and is left out"));
  ASSERT_THAT(state, ElementsAre(Key("b")));
  EXPECT_EQ(state.at("b").item<int>(), 'z');
}

TEST(LoadWeightsTest, RefusesEveryCutOffFile) {
  const std::string object = dict({{"w", six()}});
  for (const std::string& file :
       {torch_zip(object, kSix), torch_stream(object, 6, kSix)}) {
    for (size_t size = 14; size < file.size(); ++size) {
      expect_refused(file.substr(0, size), "is cut off");
    }
  }
}

TEST(LoadWeightsTest, NamesWhatItRefuses) {
  const auto expect = [](const std::string& object, const char* cause) {
    expect_refused(torch_zip(object, kSix), cause);
  };
  expect(six({7}), "outside its storage");
  expect(six({2}, {5}, 1), "outside its storage");
  expect(six({2}, {-1}, 1), "malformed");
  expect(view(storage("Byte", 7), 0, {7}, {1}), "is cut off");
  expect(view(storage("Odd", 1), 0, {1}, {1}), "OddStorage");
  expect(tuple({six(), view(storage("Bool", 6), 0, {}, {})}), "two types");
  expect(dict({{"a.b", six()}, {"a", dict({{"b", six()}})}}), "two tensors");
  expect("h\5", "never stored");
  expect("(0", "empty stack");
  expect("\xff", "unknown opcode 0xff");
  std::string damaged = torch_zip(six(), "abcdef");
  damaged[damaged.find("abcdef")] ^= 1;
  expect_refused(damaged, "CRC error");
  expect_refused(zip_file({{"photo.jpg", ""}}), "starts with \"photo.jpg\"");
  expect_refused(std::string(257, 'x') + "ustar", "tar archive");
  expect_refused("version https://git-lfs", "Git LFS");
  expect_refused("\x80\4}.", "pickle");
  expect_refused("", "is empty");
}

TEST(LoadWeightsTest, HasLimits) {
  EXPECT_EQ(loaded(torch_zip(six() + repeated("\x85", 63), kSix)).size(), 1);
  expect_refused(torch_zip(six() + repeated("\x85", 64), kSix), "64 deep");
  // Each level holds the one below twice.
  expect_refused(torch_zip("N" + repeated("2\x86", 50), ""), "steps to list");
  expect_refused(torch_zip(repeated("(", 1 << 22), ""), "4194304 values");
  expect_refused(torch_zip(six({1 << 30, 1 << 30}, {0, 0}), kSix), "16 GiB");
  expect_refused(torch_zip(six({1 << 26, 2, 2}, {0, 1, 1}), kSix),
                 "overlap themselves");
  expect_refused("{\"a\":" + repeated("[", 64), "64 deep");

  std::string bomb = zip_file({{"a.npy", "x"}}, /*deflated=*/true);
  const size_t size_in_directory = bomb.find("PK\1\2") + 24;
  expect_refused(bomb.replace(size_in_directory, 4, "\0\0\0\x7f"s),
                 "would unpack to over");
  expect_refused(bomb.replace(size_in_directory, 4, "\0\0\0\1"s),
                 "cannot hold");
}

}  // namespace
}  // namespace tandem::test
