#include <onnx/onnx_pb.h>

#include "engine/onnx/tensor_proto.h"
#include "tests/engine/models.h"
#include "tests/support/generators.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

constexpr char kConv[] = R"((float[1,2,5,5] x, float[3,2,3,3] w) => (float y) {
  a = Conv<pads = [1, 1, 1, 1]>(x, w)  b = MaxPool<kernel_shape = [2, 2]>(a)
  shape = Constant<value_ints = [1, -1, 4]>()  c = Reshape(b, shape)  y = Concat<axis = 1>(c, c)
})";

absl::Status Load(absl::string_view bytes) {
  return Network::FromOnnx(bytes, cpu::BestIsa()).status();
}

absl::Status LoadBody(const std::string& nodes, int opset = 13) {
  return Compile("(float[1,2,5,5] x) => (float y) {" + nodes + "}", opset).status();
}

template <typename Edit>
absl::Status LoadEdited(const Edit& edit) {
  onnx::ModelProto model;
  model.ParseFromString(OnnxFile(kConv));
  edit(*model.mutable_graph());
  return Load(model.SerializeAsString());
}

TEST(Import, NamesTheNodeAndOperatorThatItCannotRun) {
  const absl::Status status = LoadBody("a = Relu(x) odd = Det(a) y = Relu(odd)");
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_TRUE(Refused(status, "node \"odd\" (Det): the operator is not supported"));
  EXPECT_TRUE(Refused(LoadEdited([](auto& graph) { graph.mutable_node(0)->set_domain("acme"); }),
                      "(acme.Conv)"));
}

TEST(Import, RefusesAnAttributeThatItWouldNotHonour) {
  EXPECT_TRUE(Refused(LoadBody("y = Relu<leak = 0.1>(x)"), "(Relu): attribute \"leak\""));
  EXPECT_TRUE(Refused(LoadBody("a = Add(x, x) y = Relu<leak = 0.1>(a)"), "attribute \"leak\""));
  EXPECT_TRUE(Refused(LoadBody("y = LeakyRelu<alpha = 1>(x)"), "alpha has the wrong type"));
}

TEST(Import, RefusesOpsetsThatMeanSomethingElse) {
  EXPECT_TRUE(Refused(LoadBody("y = Add<broadcast = 1>(x, x)", 6), "attribute \"broadcast\""));
  EXPECT_TRUE(Refused(LoadBody("y = Relu(x)", 99), "opset 99"));
}

TEST(Import, RefusesABrokenGraph) {
  EXPECT_TRUE(Refused(LoadBody("a = Add(x, y) y = Relu(a)"), "a cycle, at or before node \"a\""));
  EXPECT_TRUE(Refused(LoadBody("y = Add(x, z)"), "\"z\", which nothing makes"));
  EXPECT_TRUE(Refused(LoadBody("y = Relu(x) y = Relu(x)"), "defined twice"));
  EXPECT_TRUE(Refused(LoadBody("a = Relu(x)"), "nothing makes output \"y\""));
  EXPECT_TRUE(Refused(LoadBody("y = Add(x)"), "cannot have 1 inputs"));
}

TEST(Import, NamesAllTheOperatorsThatItLacks) {
  const std::string file =
      OnnxFile("(float[2] x) => (float y) { a = Det(x) b = Acos(a) y = Det(b) }");
  EXPECT_TRUE(Refused(Load(file), "(Det): the operator is not supported; also refused: \"Acos\""));
  EXPECT_EQ(UnsupportedOperators(file), (std::map<std::string, int>{{"Acos", 1}, {"Det", 2}}));
}

TEST(Import, TakesNodesInAnyOrder) {
  const auto network = Must(Compile("(float[1] x) => (float y) { y = Neg(a) a = Add(x, x) }"));
  EXPECT_EQ(RunOn(*network, {HostTensor::Of(std::vector{2.0f})})[0].Floats(), std::vector{-4.0f});
}

class ExternalWeights : public testing::Test {
 protected:
  ExternalWeights() {
    const float values[] = {9, 1, 2};
    std::filesystem::create_directories(Path("model/data"));
    for (const char* file : {"model/data/w.bin", "secret.bin"})
      WriteBytes(Path(file), {reinterpret_cast<const char*>(values), sizeof values});
  }

  std::filesystem::path Path(const char* name) const { return folder_.path() / name; }

  // Its weights, as the model at `path` reads them.
  absl::StatusOr<std::vector<float>> Read(const std::string& location, const char* offset = "4",
                                          const char* path = "model/net.onnx") const {
    onnx::ModelProto model;
    model.ParseFromString(OnnxFile("(float[2] w) => (float y) { y = Identity(w) }"));
    onnx::TensorProto& weights = *model.mutable_graph()->mutable_initializer(0);
    weights.clear_float_data();
    weights.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", location), {"offset", offset}}) {
      onnx::StringStringEntryProto& entry = *weights.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    WriteBytes(Path("model/net.onnx"), model.SerializeAsString());
    SPOTTER_ASSIGN_OR_RETURN(const auto network, Network::FromFile(Path(path), cpu::BestIsa()));
    return RunOn(*network, {})[0].Floats();
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(ExternalWeights, AreReadFromTheModelsFolder) {
  EXPECT_EQ(Must(Read("data/w.bin")), (std::vector{1.0f, 2.0f}));
  EXPECT_TRUE(Refused(Read("data/w.bin", "8"), "cut off"));
  EXPECT_TRUE(Refused(Read("data/w.bin", "-4"), "offset is \"-4\""));
  EXPECT_TRUE(Refused(Read("gone.bin"), "external data \"gone.bin\": cannot read"));
  EXPECT_TRUE(Refused(Read("data"), "cannot read"));
}

TEST_F(ExternalWeights, AreRefusedAnywhereElse) {
  std::filesystem::create_symlink(Path("secret.bin"), Path("model/link.bin"));
  for (const std::string& location : {std::string("../secret.bin"),
                                      {"data/../../secret.bin"},
                                      {"link.bin"},
                                      {Path("secret.bin")}}) {
    EXPECT_TRUE(Refused(Read(location), "outside the model's folder")) << location;
  }
}

TEST_F(ExternalWeights, MayBeLinkedAsInAModelHubsCache) {
  std::filesystem::create_directory(Path("snapshot"));
  std::filesystem::copy_file(Path("secret.bin"), Path("model/blob"));
  std::filesystem::create_symlink("../model/net.onnx", Path("snapshot/net.onnx"));
  std::filesystem::create_symlink("../model/blob", Path("snapshot/w.bin"));
  EXPECT_EQ(Must(Read("w.bin", "0", "snapshot/net.onnx")), (std::vector{9.0f, 1.0f}));
}

TEST(Import, RefusesWeightsThatDoNotFitTheirShape) {
  const auto with_filters = [](int64_t count) {
    return LoadEdited([&](auto& graph) { graph.mutable_initializer(0)->set_dims(0, count); });
  };
  EXPECT_TRUE(Refused(with_filters(4), "tensor \"w\": it holds 216 bytes"));
  EXPECT_TRUE(Refused(with_filters(-3), "tensor \"w\""));
  EXPECT_TRUE(Refused(with_filters(int64_t{1} << 62), "tensor \"w\""));
}

TEST(Import, RefusesAFileCutOffAnywhere) {
  const std::string file = OnnxFile(kConv);
  Must(Load(file));
  EXPECT_TRUE(Refused(Load(""), "empty"));
  for (size_t size = 1; size < file.size(); ++size) {
    EXPECT_TRUE(Refused(Load(file.substr(0, size)), "cut off")) << size;
  }
}

TEST(Import, RunsOrRefusesAFileWithAnyByteChanged) {
  const std::string file = OnnxFile(kConv);
  Random random(1);
  const std::vector inputs = {RandomTensor({1, 2, 5, 5}, random)};
  cpu::Context context;
  int ran = 0;
  int refused = 0;
  for (size_t at = 0; at < file.size(); ++at) {
    for (const int flip : {0x01, 0x02, 0x40, 0x7f, 0x80}) {
      std::string changed = file;
      changed[at] = static_cast<char>(changed[at] ^ flip);
      const auto network = Network::FromOnnx(changed, cpu::BestIsa());
      ++(network.ok() && (*network)->Run(inputs, context).ok() ? ran : refused);
    }
  }
  EXPECT_GT(ran, 100);
  EXPECT_GT(refused, 100);
}

TEST(TensorFile, KeepsEveryValue) {
  EXPECT_TRUE(rc::check([] {
    Random random(Draw(0, 1000));
    Shape shape(Draw(0, 4));
    for (int64_t& extent : shape) extent = Draw(0, 4);
    const HostTensor tensor = RandomTensor(shape, random);
    SPOTTER_RC_EXPECT(Near(Must(ParseTensor(SerializeTensor(tensor, "t"))), tensor, 0));
  }));
}

}  // namespace
}  // namespace spotter::test
