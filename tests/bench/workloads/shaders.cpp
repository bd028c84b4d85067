// Compiler workload on glslang: shaders FILE...
// Compiles each GLSL file to SPIR-V, many times over, and prints a checksum.
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include <SPIRV/GlslangToSpv.h>
#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>

static std::vector<unsigned> compile(const std::string &path)
{
	std::ifstream file(path);
	const std::string source(std::istreambuf_iterator<char>(file), {});
	const char *text = source.c_str();
	const EShLanguage stage = path.back() == 'g' ? EShLangFragment :
				  path.back() == 't' ? EShLangVertex :
						       EShLangCompute;
	const auto rules = EShMessages(EShMsgSpvRules | EShMsgVulkanRules);
	glslang::TShader shader(stage);
	shader.setStrings(&text, 1);
	shader.setAutoMapLocations(true);
	shader.setAutoMapBindings(true);
	shader.setEnvInput(glslang::EShSourceGlsl, stage, glslang::EShClientVulkan, 100);
	shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
	shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
	glslang::TProgram program;
	program.addShader(&shader);
	std::vector<unsigned> words;
	if (shader.parse(GetDefaultResources(), 100, false, rules) && program.link(rules) &&
	    program.mapIO())
		glslang::GlslangToSpv(*program.getIntermediate(stage), words);
	return words;
}

int main(int argc, char **argv)
{
	uint64_t check = 0;
	glslang::InitializeProcess();
	for (int round = 0; round < 8; round++) {
		for (int i = 1; i < argc; i++) {
			for (const unsigned word : compile(argv[i]))
				check = check * 31 + word;
		}
	}
	glslang::FinalizeProcess();
	return std::printf("%ju\n", uintmax_t{check}) < 0;
}
