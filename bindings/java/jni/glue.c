/* Errors, memory and callbacks between libomnifer and the JVM. It keeps no class, so a class loader can be collected.
 */
#include "glue.h"

static JavaVM* machine;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* loading, void* reserved) {
  (void)reserved;
  machine = loading;
  glue_stay_loaded();
  return JNI_VERSION_1_8;
}

jbyteArray glue_bytes(JNIEnv* env, const char* bytes, size_t size) {
  /* A size that no array can have makes the JVM throw. */
  jbyteArray array = (*env)->NewByteArray(env, size < INT32_MAX ? (jsize)size : INT32_MAX);
  if (array) (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, (const jbyte*)bytes);
  return array;
}

void glue_throw(JNIEnv* env, omf_error* error) {
  const jint code = (jint)omf_error_code(error);
  jbyteArray message = glue_bytes(env, omf_error_message(error), strlen(omf_error_message(error)));
  omf_error_release(error);
  /* A step that fails has thrown something itself. */
  jclass type = message ? (*env)->FindClass(env, "omnifer/OmniferException") : NULL;
  jmethodID make = type ? (*env)->GetMethodID(env, type, "<init>", "(I[B)V") : NULL;
  jobject exception = make ? (*env)->NewObject(env, type, make, code, message) : NULL;
  if (exception) (*env)->Throw(env, exception);
}

const char* glue_text_at(void* data) { return data; }

void* glue_buffer_address(JNIEnv* env, jobject buffer) { return (*env)->GetDirectBufferAddress(env, buffer); }

jobject glue_buffer_over(JNIEnv* env, void* data, int size) { return (*env)->NewDirectByteBuffer(env, data, size); }

void glue_read_array(JNIEnv* env, jobject array, void* data, size_t size) {
  void* elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  if (!elements) return;
  memcpy(data, elements, size);
  (*env)->ReleasePrimitiveArrayCritical(env, array, elements, JNI_ABORT);
}

void glue_fill_array(JNIEnv* env, jobject array, void* data, size_t size) {
  void* elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  if (!elements) return;
  memcpy(elements, data, size);
  (*env)->ReleasePrimitiveArrayCritical(env, array, elements, 0);
}

/* A callback may come on a thread that the JVM does not know, or after the JVM has ended, when `env` is null. */
typedef struct {
  JNIEnv* env;
  int attached;
} Visit;

static Visit enter(void) {
  void* env = NULL;
  const int attached = (*machine)->GetEnv(machine, &env, JNI_VERSION_1_8) == JNI_EDETACHED &&
                       (*machine)->AttachCurrentThreadAsDaemon(machine, &env, NULL) == JNI_OK;
  return (Visit){env, attached};
}

static void leave(Visit visit) {
  if (visit.attached) (*machine)->DetachCurrentThread(machine);
}

void glue_release(void* user_data) {
  const Visit visit = enter();
  if (visit.env) (*visit.env)->DeleteGlobalRef(visit.env, user_data);
  leave(visit);
}

/* Calls Callback.call, whose result is an omf_error*. */
static omf_error* call_back(jobject callback, jint number, const void* address) {
  const Visit visit = enter();
  JNIEnv* env = visit.env;
  if (!env) return omf_error_create(OMF_CANCELLED, "the JVM has ended");
  jclass type = (*env)->GetObjectClass(env, callback);
  jmethodID call = (*env)->GetMethodID(env, type, "call", "(IJ)J");
  (*env)->DeleteLocalRef(env, type);
  const jlong result = call ? (*env)->CallLongMethod(env, callback, call, number, (jlong)(intptr_t)address) : 0;
  omf_error* error = (omf_error*)(intptr_t)result;
  if ((*env)->ExceptionCheck(env)) {
    (*env)->ExceptionDescribe(env);
    error = omf_error_create(OMF_INTERNAL, "a Java callback failed: its stack trace is on standard error");
  }
  leave(visit);
  return error;
}

omf_error* glue_shape_rule(void* user_data, omf_call* call) { return call_back(user_data, 0, call); }

omf_error* glue_compute(void* user_data, omf_call* call) { return call_back(user_data, 1, call); }

void glue_log(void* user_data, omf_log_level level, const char* message) {
  omf_error_release(call_back(user_data, (jint)level, message));
}

void glue_replace_logger(JNIEnv* env, void* user_data) {
  static jobject logger;
  if (logger) (*env)->DeleteGlobalRef(env, logger);
  logger = user_data;
}

int glue_is_interrupted(void* user_data) {
  JNIEnv* env = user_data;
  jclass type = (*env)->FindClass(env, "omnifer/Run");
  jmethodID ask = type ? (*env)->GetStaticMethodID(env, type, "isInterrupted", "()Z") : NULL;
  const jboolean interrupted = ask && (*env)->CallStaticBooleanMethod(env, type, ask);
  if ((*env)->ExceptionCheck(env)) (*env)->ExceptionDescribe(env);
  (*env)->DeleteLocalRef(env, type);
  return interrupted;
}
