# Prints the IR of two functions, unoptimised or not, to the files that are named after that choice.
using InteractiveUtils

function recurrence(x::Vector{Float64}, n::Int32)
    sum = 0.0
    for i in 2:n
        x[i] = x[i] * x[i-1] / 4 + sqrt(x[i])
        sum += x[i]^2 / (1 + x[i-1])
    end
    GC.@preserve x sum + unsafe_load(pointer(x), 2)
end

pair(x::Vector{Float64}, y::Vector{Float64}) = (x, x[1] * y[2], y)

for (f, types) in ((recurrence, (Vector{Float64}, Int32)), (pair, (Vector{Float64}, Vector{Float64})))
    for optimize in (false, true)
        open("$f.$optimize.ll", "w") do file
            code_llvm(file, f, types; raw=true, dump_module=true, optimize)
        end
    end
end
