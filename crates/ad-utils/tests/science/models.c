/* Each probabilistic mode against closed forms. The samplers are not random, so those are known. */
#include "../../examples/fit/traces.h"
#include "../requests/expect.h"

extern int enzyme_likelihood, enzyme_duplikelihood, enzyme_trace, enzyme_duptrace, enzyme_observations,
    enzyme_interface, enzyme_active_rand_var;
double __enzyme_sample(void *, void *, const char *, ...), __enzyme_observe(double, void *, const char *, ...);
int __enzyme_sample_int(void *, void *, const char *, ...);
double __enzyme_likelihood(void *, ...), __enzyme_trace(void *, ...), __enzyme_condition(void *, ...);

static double normal(double mean, double spread) { return mean + spread / 2; }
static double normal_score(double mean, double spread, double x) { return -pow((x - mean) / spread, 2) / 2 - log(spread); }
static int coin(float bias) { return bias > 0.5; }
static float coin_score(float bias, int heads) { return logf(heads ? bias : 1 - bias); }

__attribute__((noinline)) double noise(double centre) { return __enzyme_sample(normal, normal_score, "e", centre, 2.0); }

static double model(double prior, const double *data, int n) {
    double mean = __enzyme_sample(normal, normal_score, "mean", prior, 1.0), sum = 0;
    if (__enzyme_sample_int(coin, coin_score, "coin", 0.75f)) sum = noise(mean);
    for (int i = 0; i < n; i++) {
        char address[8];
        snprintf(address, sizeof address, "z%d", i);
        double z = __enzyme_sample(normal, normal_score, address, mean, 1.0);
        sum += __enzyme_observe(data[i], normal_score, "y", z, 1.0);
    }
    return sum;
}

static const double data[] = {1, 4};
/* The log-likelihood where the coin shows heads. */
static double joint(double prior, double mean, double e, double z0, double z1) {
    return normal_score(prior, 1, mean) + logf(0.75f) + normal_score(mean, 2, e) + normal_score(mean, 1, z0) +
           normal_score(mean, 1, z1) + normal_score(z0, 1, data[0]) + normal_score(z1, 1, data[1]);
}

static void observe(Trace *trace, const char *address, double value) { insert(trace, CHOICE, address, NULL)->real = value; }
static double real(Trace *trace, Sort sort, const char *address) { return find(trace, sort, address)->real; }

static int subtraces;
static Trace *counted_trace(void) { return subtraces++, __enzyme_newtrace(); }

int main(void) {
    double sum = 0, seed = 1, slopes[2] = {0};
    EXPECT(model(1, data, 2), 7.5);
    EXPECT(__enzyme_likelihood(model, 1.0, data, 2, enzyme_likelihood, &sum), 7.5);
    EXPECT(sum, joint(1, 1.5, 2.5, 2, 2));

    /* The choices are held fixed, although these samplers depend on their parameters. */
    EXPECT(__enzyme_likelihood(model, enzyme_duplikelihood, &sum, &seed, 1.0, data, slopes, 2), 0.5);
    EXPECT(slopes[0], 1);
    EXPECT(slopes[1], -2);

    Trace *trace = __enzyme_newtrace();
    EXPECT(__enzyme_trace(model, 1.0, data, 2, enzyme_trace, trace), 7.5);
    EXPECT(trace->function == model, 1);
    EXPECT(real(trace, ARGUMENT, "0"), 1);
    EXPECT(find(trace, ARGUMENT, "1")->data == data, 1);
    EXPECT(real(trace, RESULT, ""), 7.5);
    EXPECT(real(trace, CHOICE, "z1"), 2);
    EXPECT(find(trace, CHOICE, "y")->score, -2);
    EXPECT(find(trace, CHOICE, "coin")->integer, 1);
    EXPECT(real(__enzyme_get_trace(trace, ".noise"), CHOICE, "e"), 2.5);

    /* What the observations lack is drawn. */
    Trace *known = __enzyme_newtrace(), *inner = __enzyme_newtrace(), *result = __enzyme_newtrace();
    observe(known, "mean", 0.25), observe(known, "z1", 3), observe(inner, "e", -1);
    __enzyme_insert_call(known, ".noise", inner);
    sum = 0;
    EXPECT(__enzyme_condition(model, 1.0, enzyme_const, data, 2, enzyme_observations, known, enzyme_duptrace, result,
                              enzyme_likelihood, &sum), -0.75);
    EXPECT(sum, joint(1, 0.25, -1, 0.75, 3));
    EXPECT(real(result, CHOICE_GRADIENT, "mean"), 0.75 - 1.25 / 4 + 0.5 + 2.75);
    EXPECT(real(result, CHOICE_GRADIENT, "z0"), -0.5 + 0.25);
    EXPECT(real(result, CHOICE_GRADIENT, "z1"), -2.75 + 1);
    EXPECT(real(result, ARGUMENT_GRADIENT, "0"), -0.75);
    EXPECT(real(__enzyme_get_trace(result, ".noise"), CHOICE_GRADIENT, "e"), 1.25 / 4);
    EXPECT(real(__enzyme_get_trace(result, ".noise"), ARGUMENT_GRADIENT, "0"), -1.25 / 4);

    void *table[] = {__enzyme_get_trace, __enzyme_get_choice, __enzyme_insert_call, __enzyme_insert_choice,
                     __enzyme_insert_argument, __enzyme_insert_return, __enzyme_insert_function,
                     __enzyme_insert_gradient_choice, __enzyme_insert_gradient_argument, counted_trace,
                     __enzyme_freetrace, __enzyme_has_call, __enzyme_has_choice};
    Trace *picked = __enzyme_newtrace();
    __enzyme_condition(model, 1.0, enzyme_const, data, 2, enzyme_observations, known, enzyme_duptrace, picked,
                       enzyme_interface, table, enzyme_active_rand_var, "z1");
    EXPECT(subtraces, 1);
    EXPECT(real(picked, CHOICE_GRADIENT, "z1"), -2.75 + 1);
    EXPECT(find(picked, CHOICE_GRADIENT, "z0") == NULL, 1);

    /* An observation may change the path. */
    Trace *tails = __enzyme_newtrace();
    insert(known, CHOICE, "coin", NULL);
    EXPECT(__enzyme_condition(model, 1.0, data, 2, enzyme_observations, known, enzyme_trace, tails), 5);
    EXPECT(__enzyme_has_call(tails, ".noise"), 0);
    /* An ordinary derivative goes through the samplers. */
    EXPECT(__enzyme_autodiff(model, 1.0, enzyme_const, data, 2), 1);
    Trace *all[] = {trace, known, result, picked, tails};
    for (int i = 0; i < 5; i++) __enzyme_freetrace(all[i]);
}
