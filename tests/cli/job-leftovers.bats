# Processes that hold a rank's output after the rank has ended.
# tests/run: no sanitizers
# shellcheck disable=SC2016,SC2154 # scripts for the ranks; bats sets $stderr

load job/launch

@test "one that is idle for 10 s is named and ended, and one that computes or writes is waited for" {
    cat >computer.py <<'EOF'
import time
end = time.monotonic() + 12
while time.monotonic() < end:
    burst = time.process_time() + 0.04
    while time.process_time() < burst:
        pass
    time.sleep(0.5)
print("computed")
EOF
    run -0 --separate-stderr ranks 'case $rank in
        0) python3 computer.py & ;;
        1) { sleep 6; echo early; sleep 6; echo late; } & ;;
        3) sleep 600 & echo $! >idler ;;
        esac'
    equal "$(sort <<<"$output" | xargs)" "computed early late"
    contains "$stderr" "stopped waiting for output on d"
    contains "$stderr" "sleep (process $(<idler), from rank 3)"
    reports output-held
    not kill -0 "$(<idler)"
}
