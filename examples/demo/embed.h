/* Starts CPython and a JVM inside a C program, and calls into them. Nothing here is about grace. */
#include <Python.h>
#include <jni.h>

static JNIEnv *java;

static void start_python(void) {
    Py_Initialize();
    PyEval_SaveThread(); /* hooks on other threads need the GIL */
}

static void call_python(const char *module, const char *function, const char *argument) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *result = imported ? PyObject_CallMethod(imported, function, "s", argument) : NULL;
    if (!result) PyErr_Print(), abort();
    Py_DECREF(result);
    Py_DECREF(imported);
    PyGILState_Release(gil);
}

static void start_java(void) {
    char class_path[8192];
    snprintf(class_path, sizeof class_path, "-Djava.class.path=%s", getenv("CLASSPATH"));
    JavaVMOption options[] = {{class_path, 0}, {"--enable-native-access=ALL-UNNAMED", 0}, {"-XX:-UsePerfData", 0}};
    JavaVMInitArgs settings = {JNI_VERSION_10, 3, options, JNI_FALSE};
    JavaVM *vm;
    if (JNI_CreateJavaVM(&vm, (void **)&java, &settings) != JNI_OK) abort();
}

static void call_java(const char *class_name, const char *name, const char *argument) {
    (*java)->PushLocalFrame(java, 4);
    jclass class = (*java)->FindClass(java, class_name);
    jmethodID method = class ? (*java)->GetStaticMethodID(java, class, name, "(Ljava/lang/String;)V") : NULL;
    if (method) (*java)->CallStaticVoidMethod(java, class, method, (*java)->NewStringUTF(java, argument));
    if ((*java)->ExceptionCheck(java)) (*java)->ExceptionDescribe(java), abort();
    (*java)->PopLocalFrame(java, NULL);
}
