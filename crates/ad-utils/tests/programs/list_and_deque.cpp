/* std::list and std::deque. */
#include "check.h"
#include <deque>
#include <list>

static double f(double *x, int n) {
    std::list<double> list;
    std::deque<double> window;
    for (int i = 0; i < n; i++) {
        window.push_back(x[i]);
        if (window.size() > 3) window.pop_front();
        list.push_front(window.front() * window.back());
    }
    list.pop_back();
    double sum = 0;
    for (double v : list) sum = sum / 2 + v;
    return sum;
}
