package cuda

import "slices"

// Generation is an architecture with the GPUs that have it, the best known first.
type Generation struct {
	Arch     string   `json:"arch"`
	Family   string   `json:"family"`
	Products []string `json:"products"`
}

// Naming is what ParseArch goes by, for a page that must read a GPU's name in the same way.
// Its patterns mean the same to Go and to JavaScript.
type Naming struct {
	Generations []Generation `json:"generations"`
	// Numbers match an architecture, and capture its major, its minor and a suffix that no GPU has.
	Numbers []string `json:"numbers"`
	// Joined match two words that lack their space.
	Joined []string `json:"joined"`
	// Noise matches a word to drop.
	Noise string `json:"noise"`
}

// Names returns the naming of all known GPUs.
func Names() Naming {
	naming := Naming{
		Numbers: []string{archName.String(), capability.String(), bareNumber.String()},
		Joined:  []string{joinedPrefix.String(), joinedSuffix.String()},
		Noise:   noise.String(),
	}
	for _, g := range generations {
		naming.Generations = append(naming.Generations, Generation{g.arch, g.family, slices.Clone(g.products)})
	}
	return naming
}

// generations follows NVIDIA's list of compute capabilities.
var generations = []struct {
	arch, family string
	products     []string
}{
	{"sm_30", "kepler", []string{"K10", "GTX 680", "GRID K520"}},
	{"sm_35", "kepler", []string{"K40", "K20", "GTX 780", "GTX Titan"}},
	{"sm_37", "kepler", []string{"K80"}},
	{"sm_50", "maxwell", []string{"GTX 750", "M10", "Quadro K2200"}},
	{"sm_52", "maxwell", []string{"GTX 980", "GTX 970", "GTX 960", "GTX Titan X", "Quadro M6000", "M40", "M60"}},
	{"sm_53", "maxwell", []string{"Jetson Nano", "Jetson TX1"}},
	{"sm_60", "pascal", []string{"P100", "Quadro GP100"}},
	{"sm_61", "pascal", []string{"GTX 1080", "GTX 1070", "GTX 1060", "GTX 1050", "Titan X Pascal", "Titan Xp", "P4", "P40"}},
	{"sm_62", "pascal", []string{"Jetson TX2"}},
	{"sm_70", "volta", []string{"V100", "V100S", "Titan V", "Quadro GV100"}},
	{"sm_72", "volta", []string{"Jetson AGX Xavier", "Jetson Xavier NX"}},
	{"sm_75", "turing", []string{
		"T4", "RTX 2080", "RTX 2070", "RTX 2060", "GTX 1660", "GTX 1650", "Titan RTX",
		"Quadro RTX 4000", "Quadro RTX 5000", "Quadro RTX 6000", "Quadro RTX 8000",
	}},
	{"sm_80", "ampere", []string{"A100", "A30", "A800"}},
	{"sm_86", "ampere", []string{
		"RTX 3090", "RTX 3080", "RTX 3070", "RTX 3060", "RTX 3050", "A2", "A10", "A10G", "A16", "A40",
		"RTX A2000", "RTX A4000", "RTX A4500", "RTX A5000", "RTX A5500", "RTX A6000",
	}},
	{"sm_87", "ampere", []string{"Jetson AGX Orin", "Jetson Orin NX", "Jetson Orin Nano"}},
	{"sm_89", "ada", []string{
		"RTX 4090", "RTX 4080", "RTX 4070", "RTX 4060", "RTX 4050", "L4", "L40", "L40S",
		"RTX 2000 Ada", "RTX 4000 Ada", "RTX 4500 Ada", "RTX 5000 Ada", "RTX 6000 Ada",
	}},
	{"sm_90", "hopper", []string{"H100", "H200", "GH200", "H800", "H20"}},
	{"sm_100", "blackwell", []string{"B200", "GB200"}},
	{"sm_103", "blackwell", []string{"B300", "GB300"}},
	{"sm_110", "blackwell", []string{"Jetson Thor", "Jetson T5000", "Jetson T4000"}},
	{"sm_120", "blackwell", []string{
		"RTX 5090", "RTX 5080", "RTX 5070", "RTX 5060", "RTX 5050",
		"RTX PRO 2000", "RTX PRO 4000", "RTX PRO 4500", "RTX PRO 5000", "RTX PRO 6000",
	}},
	{"sm_121", "blackwell", []string{"GB10", "DGX Spark"}},
}
