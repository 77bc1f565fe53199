// nvcc: -lcuda
// Runs the instruction forms that a table lists. Kernels are written as PTX at run time, so a table may hold thousands
// of forms. NaN bits count.
//   ./forms TABLE            one hash for each line of the table
//   ./forms TABLE dump [N]   every row of line N (or of all lines) as "inputs : results"
//   ./forms TABLE ptx        the kernels
//
// A line is "KINDS | TEXT". TEXT stands for each choice from its <a,b> lists, or for a sample if there are many.
// KINDS describes the registers %d, %a, %b, %c and %e, which a TEXT without operands takes in that order:
//   a kind from inputs.h; D or S for the first or last type in TEXT; BIT for a predicate; KIND*N for a vector;
//   F8 for four FP8 numbers; PAIRS and HALVES for the metadata of a sparse matrix.
// A line that starts with a dot gives the .version and .target of those below it.
// TEXT may also use the predicate %q (a further result), the word %t, the addresses %global and %shared of 16 bytes
// that are the thread's own, and the address %table of 4096 random bytes that are the warp's.
#include <cuda.h>

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "../inputs.h"
using std::string;
using std::to_string;
using std::vector;

enum { SAMPLE = 160, SCALAR_ROWS = 768, VECTOR_ROWS = 512, INPUTS = 32, OUTPUTS = 10, TABLE = 4096 };

static void require(CUresult status, const string &what) {
  if (status) printf("error %d in %s\n", (int)status, what.c_str()), exit(1);
}

static vector<string> split(const string &text, char at) {
  vector<string> parts(1);
  for (char c : text) c == at ? parts.emplace_back(), void() : parts.back().push_back(c);
  return parts;
}

static vector<string> expand(const string &pattern) {
  vector<vector<string>> lists;
  u64 total = 1;
  for (const string &part : split(pattern, '<')) {
    vector<string> halves = split(part, '>');
    if (halves.size() > 1) lists.push_back(split(halves[0], ',')), total *= lists.back().size();
    lists.push_back({halves.back()});
  }
  vector<string> texts;
  Rng r = {1};
  for (u64 i = 0; i < total && i < SAMPLE; i++) {
    u64 choice = total > SAMPLE ? r.next() : i;
    texts.emplace_back();
    for (auto &list : lists) texts.back() += list[choice % list.size()], choice /= list.size();
  }
  return texts;
}

struct Operand {
  string name, label;
  Kind kind = I32;
  int count = 1;
  bool is_vector;

  Operand(char letter, const string &spelling, const string &text) : name{'%', letter} {
    vector<string> parts = split(spelling, '*');
    label = parts[0], is_vector = parts.size() > 1;
    if (is_vector) count = stoi(parts[1]);
    const char *labels[] = {"", "I16", "I32", "I64", "F16", "BF16", "F32", "F64", "H2", "B2", "CNT", "POS", "BIT"};
    for (int k = I16; k <= BIT; k++)
      if (label == labels[k]) kind = (Kind)k;
    if (label != "D" && label != "S") return;
    const string types[] = {"", " b8 u8 s8 b16 u16 s16 e4m3x2 e5m2x2 ", " b32 u32 s32 u16x2 s16x2 tf32 ", " b64 u64 s64 ",
                            " f16 ", " bf16 ", " f32 ", " f64 ", " f16x2 ", " bf16x2 "};
    for (const string &word : split(split(text, ' ')[0], '.'))
      for (int k = I16; k <= B2; k++)
        if (types[k].find(" " + word + " ") != string::npos) {
          kind = (Kind)k;
          if (label == "D") return;
        }
  }
  string type() const { return kind == BIT ? ".pred" : ".b" + to_string(width(kind)); }
  string reg(int i) const { return is_vector ? name + to_string(i) : name; }
  string list() const {
    string all = reg(0);
    for (int i = 1; i < count; i++) all += ", " + reg(i);
    return all;
  }
};

// A warp's matrix elements share a character: moderate, wide-ranging, tiny, huge, or now and then special.
static u64 matrix_word(Rng &r, const Operand &o, const Edges &edges, int warp) {
  u64 word = 0;
  if (o.label == "F8") return (u32)r.next() & (warp % 4 == 3 ? ~0u : warp % 4 ? 0xbfbfbfbf : 0xf7f7f7f7);
  if (o.label == "PAIRS" || o.label == "HALVES") {
    for (int i = 0; i < 8; i++) word = word << 4 | "\x4\xe\x8\xc\x9\xd"[r.below(o.label == "PAIRS" ? 6 : 2)];
    return word;
  }
  Kind e = element(o.kind);
  if (!is_float(e)) return o.name == "%c" && warp % 2 ? (u32)(0x80000000u + r.below(512) - 256) : (u32)r.next();
  for (int at = 0; at < width(o.kind); at += width(e)) {
    const int modes[] = {1, 1, 1, 1, 1, 3, 3, 4, 4, 5, 0, r.below(16) ? 1 : 7, 4, 4, 1, 3};
    u64 x = draw(r, e, edges, modes[warp], warp == 12 || (warp == 13 && o.name != "%b"));
    if (warp >= 14 && r.below(warp == 14 ? 64 : 2)) x &= Format(e).sign;
    word |= x << at;
  }
  return word;
}

struct Case {
  string text;
  vector<Operand> operands;
  int rows = SCALAR_ROWS, inputs = 0, outputs;

  Case(const string &kinds, const string &instruction) : text(instruction) {
    std::istringstream words(kinds);
    for (string word; words >> word;) operands.emplace_back("dabce"[operands.size()], word, text);
    for (const Operand &o : operands) {
      if (instruction.find(' ') == string::npos) text += (o.name == "%d" ? " " : ", ") + o.name;
      if (o.name != "%d") inputs += o.count;
      if (o.is_vector) rows = VECTOR_ROWS;
    }
    outputs = operands[0].count + (text.find("%q") != string::npos);
  }

  string kernel(const string &name) const {
    string body = text, ptx = ".entry " + name + "(.param .u64 in, .param .u64 out, .param .u64 table) {\n"
      ".reg .b64 %in, %out, %global, %table; .reg .b32 %row, %t, %shared; .reg .pred %q; .shared .align 16 .b8 cells[2048];\n"
      "mov.u32 %t, %tid.x; mov.u32 %shared, cells; mad.lo.u32 %shared, %t, 16, %shared;\n"
      "mov.u32 %row, %ctaid.x; mad.lo.u32 %row, %row, 128, %t; shr.u32 %t, %row, 5;\n"
      "ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u64 %table, [table];\n"
      "mad.wide.u32 %in, %row, " + to_string(8 * INPUTS) + ", %in; mad.wide.u32 %out, %row, " + to_string(8 * OUTPUTS) + ", %out;\n"
      "mad.wide.u32 %table, %t, " + to_string(TABLE) + ", %table; add.u64 %global, %out, 64;\n", stores;
    int loaded = 0;
    for (const Operand &o : operands) {
      ptx += ".reg " + o.type() + " " + o.list() + ";\n";
      if (size_t at = body.find(o.name); o.is_vector && at != string::npos) body.replace(at, 2, "{" + o.list() + "}");
      for (int i = 0; i < o.count; i++) {
        string reg = o.kind == BIT ? "%t" : o.reg(i), access = o.kind == BIT ? ".global.b32 " : ".global" + o.type() + " ";
        if (o.name == "%d") {
          if (o.kind == BIT) stores += "selp.b32 %t, 1, 0, %d; ";
          stores += "st" + access + "[%out+" + to_string(8 * i) + "], " + reg + ";\n";
        } else {
          ptx += "ld" + access + reg + ", [%in+" + to_string(8 * loaded++) + "];\n";
          if (o.kind == BIT) ptx += "setp.ne.b32 " + o.name + ", %t, 0;\n";
        }
      }
    }
    if (outputs > operands[0].count) stores += "selp.b32 %t, 1, 0, %q; st.global.b32 [%out+8], %t;\n";
    return ptx + body + ";\n" + stores + "ret;\n}\n";
  }

  vector<u64> make_rows() const {
    vector<u64> in(rows * INPUTS);
    Rng r = {2};
    if (rows == VECTOR_ROWS) {
      for (size_t k = 1, at = 0; k < operands.size(); at += operands[k++].count) {
        const Edges edges(element(operands[k].kind));
        for (int row = 0; row < rows; row++)
          for (int i = 0; i < operands[k].count; i++) in[row * INPUTS + at + i] = matrix_word(r, operands[k], edges, row / 32);
      }
      return in;
    }
    Kind kinds[5] = {};
    for (size_t k = 0; k < operands.size(); k++) kinds[k] = operands[k].kind;
    vector<u64> packed(rows * 4);
    make_inputs(Form("", kinds[0], kinds[1], kinds[2], kinds[3], kinds[4]).grid(1, rows), packed.data());
    for (int row = 0; row < rows; row++)
      for (int k = 0; k < inputs; k++) {
        u64 x = packed[row * 4 + k];
        Kind e = element(kinds[k + 1]);
        if (row >= rows - 64 && is_float(e) && r.below(2)) x |= Format(e).inf | 1 << r.below(7);  // NaNs with payloads
        in[row * INPUTS + k] = x;
      }
    return in;
  }
};

int main(int argc, char **argv) {
  std::ifstream file(argc > 1 ? argv[1] : "");
  if (!file) return fputs("usage: forms TABLE [dump [LINE] | ptx]\n", stderr), 2;
  const string mode = argc > 2 ? argv[2] : "";
  string header = ".version 8.4\n.target sm_90\n.address_size 64\n";
  CUdeviceptr device_in, device_out, table;
  vector<u64> out(SCALAR_ROWS * OUTPUTS), noise(SCALAR_ROWS / 32 * TABLE / 8);
  Rng r = {3};
  for (u64 &word : noise) word = r.next();
  if (mode == "ptx") fputs(header.c_str(), stdout);
  else {
    CUcontext context;
    require(cuInit(0), "cuInit"), require(cuDevicePrimaryCtxRetain(&context, 0), "retain"), require(cuCtxSetCurrent(context), "set");
    require(cuMemAlloc(&device_in, SCALAR_ROWS * INPUTS * 8), "alloc"), require(cuMemAlloc(&device_out, out.size() * 8), "alloc");
    require(cuMemAlloc(&table, noise.size() * 8), "alloc"), require(cuMemcpyHtoD(table, noise.data(), noise.size() * 8), "copy");
  }
  int number = 0;
  for (string line; getline(file, line);) {
    number++;
    if (line[0] == '.') header = line + "\n.address_size 64\n";
    if (line.find(" | ") == string::npos || (argc > 3 && atoi(argv[3]) != number)) continue;
    const size_t bar = line.find(" | ");
    vector<Case> cases;
    string ptx;
    auto name = [&](size_t i) { return "line" + to_string(number) + "_" + to_string(i); };
    for (const string &text : expand(line.substr(bar + 3))) {
      cases.emplace_back(line.substr(0, bar), text);
      ptx += cases.back().kernel(name(cases.size() - 1));
    }
    if (mode == "ptx") {
      fputs(ptx.c_str(), stdout);
      continue;
    }
    CUmodule module;
    require(cuModuleLoadData(&module, (header + ptx).c_str()), line);
    u64 hash = 0;
    for (size_t i = 0; i < cases.size(); i++) {
      const Case &c = cases[i];
      const vector<u64> in = c.make_rows();
      CUfunction kernel;
      void *params[] = {&device_in, &device_out, &table};
      require(cuModuleGetFunction(&kernel, module, name(i).c_str()), c.text);
      require(cuMemcpyHtoD(device_in, in.data(), in.size() * 8), c.text);
      require(cuMemsetD8(device_out, 0, out.size() * 8), c.text);
      require(cuLaunchKernel(kernel, c.rows / 128, 1, 1, 128, 1, 1, 0, 0, params, 0), c.text);
      require(cuMemcpyDtoH(out.data(), device_out, out.size() * 8), c.text);
      if (mode == "dump") printf("# %s\n", c.text.c_str());
      for (int row = 0; row < c.rows; row++) {
        for (int k = 0; k < c.outputs; k++) hash = Rng{hash ^ out[row * OUTPUTS + k]}.next();
        if (mode != "dump") continue;
        for (int k = 0; k < c.inputs; k++) printf("%llx ", in[row * INPUTS + k]);
        printf(":");
        for (int k = 0; k < c.outputs; k++) printf(" %llx", out[row * OUTPUTS + k]);
        puts("");
      }
    }
    require(cuModuleUnload(module), line);
    if (mode != "dump") printf("%016llx %s\n", hash, line.c_str() + bar + 3);
  }
}
