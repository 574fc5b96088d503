package diagnose

import "github.com/gpumatrix/gpumatrix/matrix"

var versionRules, archRules, machineRules, buildRules, packageRules []rule
var driverRules = []rule{{cause: matrix.CauseDriverBroken, says: []string{"found no NVIDIA driver"}}}
var courseRules = []rule{{cause: matrix.CauseUnknown, rank: bare, exactly: []string{"Error:"}}}
