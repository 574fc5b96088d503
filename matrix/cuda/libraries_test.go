package cuda

import "testing"

func TestParseLibrary(t *testing.T) {
	for _, c := range []struct {
		file, name              string
		kind                    Kind
		toolkits, common, major string
	}{
		{"libcudart.so.10.0", "cudart", Toolkit, "10.0", "10.0", ""},
		{"/usr/lib/libcudart.so.11.0", "cudart", Toolkit, "11.x", "11", ""},
		{"libcudart.so.14", "cudart", Toolkit, "14.x", "14", ""},
		{"libcudart.so", "cudart", Toolkit, "", "", ""},
		{"libcublasLt.so.10", "cublaslt", Toolkit, "10.1 to 10.2", "10", ""},
		{"libcublas.so.10.2.1.243", "cublas", Toolkit, "", "", ""},
		{"libcusolver.so.10", "cusolver", Toolkit, "10.1 to 11.0", "", ""},
		{"libcusparse.so.12", "cusparse", Toolkit, "12.0 to 13.x", "", ""},
		{"libcufft.so.11", "cufft", Toolkit, "12.x", "12", ""},
		{"libcufft.so.13", "cufft", Toolkit, "", "", ""},
		{"libcurand.so.10", "curand", Toolkit, "10.1 or newer", "", ""},
		{"libnvrtc.so.11.2", "nvrtc", Toolkit, "11.2 to 11.8", "11", ""},
		{"libnppicc.so.12", "nppicc", Toolkit, "12.x", "12", ""},
		{"libnccl.so.2", "nccl", Toolkit, "", "", ""},
		{`C:\bin\CUDART64_100.DLL`, "cudart", Toolkit, "10.0", "10.0", ""},
		{"cudart64_92.dll", "cudart", Toolkit, "9.2", "9.2", ""},
		{"cublas64_12.dll", "cublas", Toolkit, "12.x", "12", ""},
		{"nvrtc64_120_0.dll", "nvrtc", Toolkit, "12.x", "12", ""},
		{"nvJitLink_130_0.dll", "nvjitlink", Toolkit, "13.x", "13", ""},
		{"libcudnn.so.7", "cudnn", CuDNN, "", "", "7"},
		{"libcudnn_ops.so.9.1.0", "cudnn_ops", CuDNN, "", "", "9"},
		{"cudnn_ops_infer64_8.dll", "cudnn_ops_infer", CuDNN, "", "", "8"},
		{"libcuda.so.1", "cuda", Driver, "", "", ""},
		{"nvcuda.dll", "cuda", Driver, "", "", ""},
		{"libnvidia-ml.so.1", "nvidia-ml", Driver, "", "", ""},
	} {
		got, ok := ParseLibrary(c.file)
		if !ok || got.Name != c.name || got.Kind != c.kind || got.Toolkits.String() != c.toolkits || got.Toolkits.Common() != c.common || got.CuDNNMajor != c.major {
			t.Errorf("%s: got %+v, %v", c.file, got, ok)
		}
	}
	for _, file := range []string{"", "libcurl.so.4", "libcups.so.2", "libcudf.so", "libcudart_static.a", "cudart.so", "libcuda.source", "libnccl-net.so", ".dll"} {
		if got, ok := ParseLibrary(file); ok {
			t.Errorf("%q: got %+v", file, got)
		}
	}
}

func TestToolkitsHas(t *testing.T) {
	toolkits := Toolkits{"10.1", "11"}
	for toolkit, want := range map[string]bool{"9.2": false, "10.0": false, "10": true, "10.1.243": true, "11.8": true, "12.0": false} {
		if toolkits.Has(toolkit) != want {
			t.Errorf("%s: want %v", toolkit, want)
		}
	}
}

func TestEveryGenerationHasToolkits(t *testing.T) {
	for _, generation := range generations {
		if ToolkitsFor(generation.arch).First == "" {
			t.Errorf("%s has none", generation.arch)
		}
	}
}
